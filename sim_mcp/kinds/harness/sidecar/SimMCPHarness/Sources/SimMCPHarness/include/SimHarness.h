#import <Foundation/Foundation.h>

#ifdef __clang__
#pragma clang assume_nonnull begin
#endif

/// Lets sim-mcp read and drive this app. It exists in debug builds only, so call it under
/// `#if DEBUG`, on the main thread.
@interface SimHarness : NSObject

/// Listen on 127.0.0.1, at the port in SIM_MCP_HARNESS_PORT or else 8787.
+ (void)start;

/// Register a hook for `app_action`. It runs on the main thread, and `target` is retained.
+ (void)addAction:(NSString *)name target:(id)target selector:(SEL)selector;

#ifdef __BLOCKS__
+ (void)addAction:(NSString *)name handler:(void (^)(void))handler;
#endif

@end

#ifdef __clang__
#pragma clang assume_nonnull end
#endif
