// Stands in for an app, and for the two classes of CFNetwork that the library wraps. It prints the
// proxies of each kind of session.
#import <Foundation/NSAutoreleasePool.h>
#import <Foundation/NSArray.h>
#import <Foundation/NSDictionary.h>
#import <Foundation/NSString.h>
#include <dlfcn.h>
#include <stdio.h>

@interface NSURLSessionConfiguration : NSObject {
  @public
    NSString *kind;
    NSDictionary *proxies;
    id cache;
}
@end

@implementation NSURLSessionConfiguration
+ (id)ofKind:(NSString *)name {
    NSURLSessionConfiguration *made = [[self new] autorelease];
    made->kind = name;
    made->cache = @"cache";
    return made;
}
+ (id)defaultSessionConfiguration { return [self ofKind:@"default"]; }
+ (id)ephemeralSessionConfiguration { return [self ofKind:@"ephemeral"]; }
+ (id)backgroundSessionConfigurationWithIdentifier:(NSString *)name { return [self ofKind:name]; }
- (void)setConnectionProxyDictionary:(NSDictionary *)value { proxies = [value copy]; }
- (void)setURLCache:(id)value { cache = value; }
- (id)copy {
    NSURLSessionConfiguration *made = [NSURLSessionConfiguration new];
    made->kind = kind, made->proxies = proxies, made->cache = cache;
    return made;
}
@end

@interface NSURLSession : NSObject {
  @public
    NSURLSessionConfiguration *configuration;
    BOOL isFixed;
    int invalidations;
}
@end

@implementation NSURLSession
+ (id)sessionWithConfiguration:(NSURLSessionConfiguration *)value {
    NSURLSession *made = [[self new] autorelease];
    made->configuration = [value retain];
    return made;
}
+ (id)sessionWithConfiguration:(id)value delegate:(id)delegate delegateQueue:(id)queue {
    NSURLSession *made = [[self new] autorelease];
    made->configuration = [value retain];
    return [delegate isEqual:@"delegate"] && [queue isEqual:@"queue"] ? made : nil;
}
+ (id)sharedSession {
    static NSURLSession *shared;
    id fixed = [NSURLSessionConfiguration ofKind:@"default"];
    if (!shared) shared = [[self sessionWithConfiguration:fixed] retain];
    shared->isFixed = YES;
    return shared;
}
- (void)invalidateAndCancel { invalidations += !isFixed; }
- (void)finishTasksAndInvalidate { invalidations += !isFixed; }
@end

static void show(NSURLSessionConfiguration *configuration) {
    printf("%s%s", [configuration->kind UTF8String], configuration->cache ? "" : "-uncached");
    for (NSString *key in [configuration->proxies allKeys]) {
        id value = [configuration->proxies objectForKey:key];
        printf(" %s=%s", [key UTF8String], [[value description] UTF8String]);
    }
    printf("\n");
}

int main(int count, char **arguments) {
    // dyld registers every class before it runs any initialiser. GCC's runtime does not, so the
    // library is loaded here instead of being preloaded.
    if (!dlopen(arguments[1], RTLD_NOW)) return 2;
    NSAutoreleasePool *pool = [NSAutoreleasePool new];
    show([NSURLSessionConfiguration defaultSessionConfiguration]);
    show([NSURLSessionConfiguration ephemeralSessionConfiguration]);
    show([NSURLSessionConfiguration backgroundSessionConfigurationWithIdentifier:@"uploads"]);
    NSURLSession *shared = [NSURLSession sharedSession];
    [pool release];
    pool = [NSAutoreleasePool new];
    show(shared->configuration);
    id cached = [NSURLSessionConfiguration ephemeralSessionConfiguration];
    [cached setURLCache:@"the app's own"];
    NSURLSession *delegated =
        [NSURLSession sessionWithConfiguration:cached delegate:@"delegate" delegateQueue:@"queue"];
    show(delegated->configuration);
    show(cached);
    NSURLSession *own = [NSURLSession sessionWithConfiguration:nil];
    [shared invalidateAndCancel], [shared finishTasksAndInvalidate];
    [own invalidateAndCancel], [own finishTasksAndInvalidate];
    if (shared->invalidations != 0 || own->invalidations != 2) {
        fputs("every session but the shared one must heed an invalidation\n", stderr);
        return 3;
    }
    return shared != [NSURLSession sharedSession];
}
