// These files build with or without ARC, and with GNUstep's gcc, which has no literals or blocks.
// No message goes to a plain `id`: under ARC that fails if any two classes of the SDK disagree on it.

#import <AppKit/AppKit.h>

#if defined(__has_feature)
#if __has_feature(objc_arc)
#define SMH_ARC 1
#endif
#endif

#ifdef SMH_ARC
#define SMHAutoreleased(object) (object)
#define SMH_POOL_BEGIN @autoreleasepool {
#define SMH_POOL_END }
#else
#define SMHAutoreleased(object) [(object) autorelease]
#define SMH_POOL_BEGIN { NSAutoreleasePool *pool = [NSAutoreleasePool new];
#define SMH_POOL_END [pool drain]; }
#endif

#define SMHList(...) [NSArray arrayWithObjects:__VA_ARGS__, nil]
/// Each value goes before its key.
#define SMHObject(...) [NSMutableDictionary dictionaryWithObjectsAndKeys:__VA_ARGS__, nil]
#define SMHBool(truth) [NSNumber numberWithBool:(truth) ? YES : NO]
#define SMHIs(object, Kind) [(NSObject *)(object) isKindOfClass:[Kind class]]

/// Serves HTTP on threads of its own. Each request goes to an `SMHHandler`, on the main thread.
void SMHServe(int port, NSString *token);
/// The modes in which the main thread must go on answering: under dialogs and menus too.
NSArray *SMHRunLoopModes(void);

@interface SMHHandler : NSObject
/// Given "route" and "arguments", it adds "result": an object for JSON, or a PNG's data.
/// If it adds none, it must be asked again shortly.
- (void)answer:(NSMutableDictionary *)exchange;
@end

/// The visible windows. The one that a person would be working in comes first.
NSArray *SMHWindows(void);
NSDictionary *SMHDescribeWindow(NSWindow *window);
NSDictionary *SMHTree(NSWindow *window);
NSData *SMHSnapshot(NSWindow *window);
/// The view with this handle. `part` is its row, segment or tab, or -1 for the view itself.
NSView *SMHFind(NSString *handle, NSInteger *part);
BOOL SMHIsEnabled(NSView *view, NSInteger part);

/// `route` is "tap", "reveal" or "setText". Returns the verdict.
NSDictionary *SMHAct(NSString *route, NSDictionary *arguments);
/// A button runs the run loop while it flashes, when its state has changed and its action is unsent.
BOOL SMHIsMidInput(void);
