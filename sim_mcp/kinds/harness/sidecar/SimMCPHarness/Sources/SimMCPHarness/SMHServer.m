// HTTP on loopback, one request to a connection.

#if DEBUG

#import "SMHPrivate.h"

#include <CommonCrypto/CommonHMAC.h>
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#endif

enum { LongestHead = 16 * 1024, LongestBody = 4 * 1024 * 1024, PatienceSeconds = 10 };

NSArray *SMHRunLoopModes(void) {
    return SMHList(NSDefaultRunLoopMode, NSModalPanelRunLoopMode, NSEventTrackingRunLoopMode);
}

static BOOL ReadMore(int peer, NSMutableData *data) {
    char chunk[4096];
    ssize_t count;
    do count = recv(peer, chunk, sizeof chunk, 0);
    while (count < 0 && errno == EINTR);
    if (count > 0) [data appendBytes:chunk length:(NSUInteger)count];
    return count > 0;
}

/// The name of this run of the app. It is set before the first connection is accepted.
static NSString *instance;

static void Respond(int peer, int status, id result) {
    BOOL isPicture = SMHIs(result, NSData);
    NSData *body =
        isPicture ? result : [NSJSONSerialization dataWithJSONObject:result options:0 error:NULL];
    NSString *challenge = [NSString
        stringWithFormat:@"WWW-Authenticate: Bearer realm=\"sim-mcp-harness\", instance=\"%@\"\r\n",
                         instance];
    NSString *head = [NSString
        stringWithFormat:@"HTTP/1.1 %d \r\nContent-Type: %@\r\nContent-Length: %lu\r\nConnection: "
                         @"close\r\n%@\r\n",
                         status, isPicture ? @"image/png" : @"application/json",
                         (unsigned long)[body length], status == 401 ? challenge : @""];
    NSMutableData *whole =
        [NSMutableData dataWithData:[head dataUsingEncoding:NSUTF8StringEncoding]];
    if (body) [whole appendData:body];
    for (NSUInteger sent = 0; sent < [whole length];) {
        ssize_t count =
            send(peer, (const char *)[whole bytes] + sent, [whole length] - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return;
        if (count > 0) sent += (NSUInteger)count;
    }
}

static void Refuse(int peer, int status, NSString *why) {
    Respond(peer, status, SMHObject(why, @"error"));
}

/// The lines before the body. What was read beyond them is left in `data`.
static NSArray *ReadHead(int peer, NSMutableData *data) {
    NSData *blank = [NSData dataWithBytes:"\r\n\r\n" length:4];
    while ([data length] < LongestHead && ReadMore(peer, data)) {
        NSRange end = [data rangeOfData:blank options:0 range:NSMakeRange(0, [data length])];
        if (end.location == NSNotFound) continue;
        NSString *head =
            SMHAutoreleased([[NSString alloc] initWithBytes:[data bytes]
                                                     length:end.location
                                                   encoding:NSISOLatin1StringEncoding]);
        [data setData:[data subdataWithRange:NSMakeRange(NSMaxRange(end),
                                                         [data length] - NSMaxRange(end))]];
        return [head componentsSeparatedByString:@"\r\n"];
    }
    return nil;
}

/// Lines of "name: value", or the "name=value" of a query. Names are put in lower case.
static NSDictionary *Pairs(NSArray *lines, NSString *separator) {
    NSMutableDictionary *pairs = [NSMutableDictionary dictionary];
    for (NSString *line in lines) {
        NSRange middle = [line rangeOfString:separator];
        if (middle.location == NSNotFound) continue;
        NSString *value = [line substringFromIndex:NSMaxRange(middle)];
        [pairs
            setObject:[value
                          stringByTrimmingCharactersInSet:[NSCharacterSet whitespaceCharacterSet]]
               forKey:[[line substringToIndex:middle.location] lowercaseString]];
    }
    return pairs;
}

/// An object of strings, or nil.
static NSDictionary *ReadArguments(int peer, NSMutableData *data, long long length) {
    if (length <= 0 || length > LongestBody) return nil;
    while ((long long)[data length] < length) {
        if (!ReadMore(peer, data)) return nil;
    }
    NSDictionary *arguments = [NSJSONSerialization JSONObjectWithData:data options:0 error:NULL];
    if (!SMHIs(arguments, NSDictionary)) return nil;
    for (id value in [arguments allValues]) {
        if (!SMHIs(value, NSString)) return nil;
    }
    return arguments;
}

/// Its time does not tell how much of the secret was right.
static BOOL IsSame(NSString *shown, NSString *secret) {
    if ([shown length] != [secret length]) return NO;
    int difference = 0;
    for (NSUInteger i = 0; i < [secret length]; i++) {
        difference |= [shown characterAtIndex:i] ^ [secret characterAtIndex:i];
    }
    return difference == 0;
}

/// What the daemon must show. Another listener that is shown it cannot use it on any other run.
static NSString *Authorization(NSString *token, int port) {
    const char *key = [token UTF8String];
    const char *text = [(NSString *)[NSString stringWithFormat:@"%d %@", port, instance] UTF8String];
    unsigned char digest[32];
    CCHmac(kCCHmacAlgSHA256, key, strlen(key), text, strlen(text), digest);
    NSMutableString *header = [NSMutableString stringWithString:@"Bearer "];
    for (size_t i = 0; i < sizeof digest; i++) [header appendFormat:@"%02x", digest[i]];
    return header;
}

@interface SMHServer : NSObject {
   @public
    int listener;
    NSString *authorization;
    SMHHandler *handler;
}
@end

@implementation SMHServer

- (void)acceptForever {
    for (;;) {
        SMH_POOL_BEGIN
        int peer = accept(listener, NULL, NULL);
        if (peer >= 0) {
            [NSThread detachNewThreadSelector:@selector(attend:)
                                     toTarget:self
                                   withObject:[NSNumber numberWithInt:peer]];
        } else {
            usleep(100 * 1000);
        }
        SMH_POOL_END
    }
}

- (void)serve:(int)peer {
    NSMutableData *data = [NSMutableData data];
    NSArray *lines = ReadHead(peer, data);
    NSArray *words = [(NSString *)[lines firstObject] componentsSeparatedByString:@" "];
    if ([words count] != 3) return Refuse(peer, 400, @"not an HTTP request");
    NSDictionary *headers = Pairs(lines, @":");
    NSString *host = [[(NSString *)[headers objectForKey:@"host"]
        componentsSeparatedByString:@":"] firstObject];
    // Browsers leave Origin out of some requests, but then say where they are from in another way.
    BOOL isBrowser =
        [headers objectForKey:@"origin"] || [headers objectForKey:@"sec-fetch-site"];
    if (isBrowser || !([host isEqual:@"127.0.0.1"] || [host isEqual:@"localhost"])) {
        return Refuse(peer, 403, @"browsers may not use this harness");
    }
    if (!IsSame([headers objectForKey:@"authorization"], authorization)) {
        return Refuse(peer, 401, @"the authorization is missing, wrong, or for another run");
    }

    NSString *method = [words objectAtIndex:0];
    NSArray *target = [(NSString *)[words objectAtIndex:1] componentsSeparatedByString:@"?"];
    NSString *route = [NSString stringWithFormat:@"%@ %@", method, [target objectAtIndex:0]];
    NSDictionary *arguments =
        [method isEqual:@"POST"]
            ? ReadArguments(
                  peer, data,
                  [(NSString *)[headers objectForKey:@"content-length"] longLongValue])
            : Pairs([(NSString *)[target lastObject] componentsSeparatedByString:@"&"], @"=");
    if (!arguments) return Refuse(peer, 400, @"the body must be a JSON object of strings");
    if ([route isEqual:@"GET /about"]) {
        // Answered here, so that an app whose main thread hangs is still known to be alive.
        NSString *name = [[NSProcessInfo processInfo] processName];
        return Respond(peer, 200, SMHObject(name, @"name", instance, @"instance"));
    }
    NSMutableDictionary *exchange = SMHObject(route, @"route", arguments, @"arguments");
    id result;
    for (;;) {
        [handler performSelectorOnMainThread:@selector(answer:)
                                  withObject:exchange
                               waitUntilDone:YES
                                       modes:SMHRunLoopModes()];
        if ((result = [exchange objectForKey:@"result"])) break;
        usleep(5 * 1000);
    }
    BOOL hasFailed =
        SMHIs(result, NSDictionary) && [(NSDictionary *)result objectForKey:@"error"];
    Respond(peer, hasFailed ? 500 : 200, result);
}

- (void)attend:(NSNumber *)descriptor {
    int peer = [descriptor intValue];
    struct timeval patience = {PatienceSeconds, 0};
    fcntl(peer, F_SETFD, FD_CLOEXEC);
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    SMH_POOL_BEGIN
    @try {
        [self serve:peer];
    } @catch (NSException *exception) {
        // On this thread it would end the app. JSON raises one for a number that is not finite.
        Refuse(peer, 500, [exception reason] ?: [exception name]);
    }
    SMH_POOL_END
    close(peer);
}

@end

void SMHServe(int port, NSString *token) {
    struct sockaddr_in address;
    memset(&address, 0, sizeof address);
    address.sin_family = AF_INET;
    address.sin_port = htons((uint16_t)port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int yes = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
    fcntl(listener, F_SETFD, FD_CLOEXEC);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
#ifdef SO_NOSIGPIPE
    // Accepted sockets inherit this. Setting it on one that its peer has closed would fail.
    setsockopt(listener, SOL_SOCKET, SO_NOSIGPIPE, &yes, sizeof yes);
#endif
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 64)) {
        NSLog(@"sim-mcp: the harness cannot listen on port %d: %s. Set SIM_MCP_HARNESS_PORT, "
              @"or in a sandbox allow incoming connections.",
              port, strerror(errno));
        close(listener);
        return;
    }
    SMHServer *server = [SMHServer new];
    server->listener = listener;
    instance = [[[[[NSUUID UUID] UUIDString] substringToIndex:8] lowercaseString] copy];
    server->authorization = [Authorization(token, port) copy];
    server->handler = [SMHHandler new];
    [NSThread detachNewThreadSelector:@selector(acceptForever) toTarget:server withObject:nil];
    NSLog(@"sim-mcp: the harness is at http://127.0.0.1:%d", port);
}

#endif
