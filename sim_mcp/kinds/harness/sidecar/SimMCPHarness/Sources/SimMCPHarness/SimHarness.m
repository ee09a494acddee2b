#if DEBUG

#import "SMHPrivate.h"
#import "include/SimHarness.h"

// `sim-mcp harness appkit` writes this file. It is one Mac's own, so a checkout may lack it.
#if __has_include("SMHToken.h")
#include "SMHToken.h"
#else
#define SMH_TOKEN ""
#endif

#ifdef __BLOCKS__
@interface SMHBlockHook : NSObject
@property(copy) void (^handler)(void);
@end

@implementation SMHBlockHook
- (void)run {
    self.handler();
}
@end
#endif

static NSMutableDictionary *Hooks(void) {
    static NSMutableDictionary *hooks;
    if (!hooks) hooks = [NSMutableDictionary new];
    return hooks;
}

static id RunHook(NSString *name) {
    NSArray *hook = [Hooks() objectForKey:name ?: @""];
    if (!hook) return SMHObject(SMHBool(NO), @"ok", @"no such action", @"detail");
    NSObject *target = [hook objectAtIndex:0];
    SEL selector = NSSelectorFromString([hook objectAtIndex:1]);
    NSMethodSignature *signature = [target methodSignatureForSelector:selector];
    NSInvocation *call = [NSInvocation invocationWithMethodSignature:signature];
    [call setSelector:selector];
    [call invokeWithTarget:target];
    return SMHObject(SMHBool(YES), @"ok");
}

static id Answer(NSString *route, NSDictionary *arguments) {
    if ([route isEqual:@"GET /actions"]) {
        return SMHObject([[Hooks() allKeys] sortedArrayUsingSelector:@selector(compare:)],
                         @"actions");
    }
    if ([route isEqual:@"POST /action"]) return RunHook([arguments objectForKey:@"name"]);
    if ([SMHList(@"POST /tap", @"POST /reveal", @"POST /setText") containsObject:route]) {
        return SMHAct([route substringFromIndex:[@"POST /" length]], arguments);
    }
    NSMutableArray *described = [NSMutableArray array];
    NSString *wanted = [arguments objectForKey:@"window"];
    NSWindow *chosen = nil;
    for (NSWindow *window in SMHWindows()) {
        NSDictionary *description = SMHDescribeWindow(window);
        [described addObject:description];
        BOOL fits = ![wanted length] || [wanted isEqual:[description objectForKey:@"id"]];
        if (fits && !chosen) chosen = window;
    }
    if ([route isEqual:@"GET /windows"]) return SMHObject(described, @"windows");
    if (![SMHList(@"GET /tree", @"GET /snapshot") containsObject:route]) {
        return SMHObject(@"not found", @"error");
    }
    if (!chosen) return SMHObject(@"no matching window", @"error");
    if ([route isEqual:@"GET /tree"]) {
        return SMHObject(SMHDescribeWindow(chosen), @"window", SMHTree(chosen), @"tree");
    }
    return (id)SMHSnapshot(chosen) ?: (id)SMHObject(@"render failed", @"error");
}

@implementation SimHarness

+ (void)start {
    static BOOL started;
    if (started) return;
    started = YES;
    NSDictionary *environment = [[NSProcessInfo processInfo] environment];
    NSString *token = [environment objectForKey:@"SIM_MCP_HARNESS_TOKEN"];
    if (![token length]) token = [NSString stringWithUTF8String:SMH_TOKEN];
    if (![token length]) {
        NSLog(@"sim-mcp: the harness has no token, and stays off. Run `sim-mcp harness appkit`.");
        return;
    }
    SMHServe([(NSString *)[environment objectForKey:@"SIM_MCP_HARNESS_PORT"] intValue] ?: 8787,
             token);
}

+ (void)addAction:(NSString *)name target:(id)target selector:(SEL)selector {
    [Hooks() setObject:SMHList(target, NSStringFromSelector(selector)) forKey:name];
}

#ifdef __BLOCKS__
+ (void)addAction:(NSString *)name handler:(void (^)(void))handler {
    SMHBlockHook *hook = SMHAutoreleased([SMHBlockHook new]);
    hook.handler = handler;
    [self addAction:name target:hook selector:@selector(run)];
}
#endif

@end

@implementation SMHHandler

- (void)answer:(NSMutableDictionary *)exchange {
    if (SMHIsMidInput()) return;
    id result;
    @try {
        result = Answer([exchange objectForKey:@"route"], [exchange objectForKey:@"arguments"]);
    } @catch (NSException *exception) {
        // Hooks and data sources are the app's code, and whoever asked should hear of their faults.
        result = SMHObject([exception reason] ?: [exception name], @"error");
    }
    [exchange setObject:result forKey:@"result"];
}

@end

#endif
