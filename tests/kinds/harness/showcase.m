// A small AppKit app with the harness in it. Its status line tells what its own code saw.

#import <AppKit/AppKit.h>
#import "SimHarness.h"

#ifdef GNUSTEP
// GNUstep's views have no identifier yet.
@implementation NSView (Identifier)
static NSMapTable *identifiers;
- (void)setIdentifier:(NSString *)identifier {
    if (!identifiers) identifiers = [[NSMapTable strongToStrongObjectsMapTable] retain];
    [identifiers setObject:identifier forKey:self];
}
- (NSString *)identifier {
    return [identifiers objectForKey:self];
}
@end
#endif

@implementation NSWindow (Starring)
- (void)star:(id)sender {
    [self setTitle:[[self title] stringByAppendingString:@" *"]];
}
@end

@interface Showcase : NSObject {
    NSWindow *window;
    NSTextField *status, *email, *password;
    NSButton *login;
    NSTextView *essay;
}
- (void)reset;
@end

@implementation Showcase

- (NSWindow *)open:(NSString *)title frame:(NSRect)frame {
    window = [[NSWindow alloc] initWithContentRect:frame
                                         styleMask:NSWindowStyleMaskTitled
                                           backing:NSBackingStoreBuffered
                                             defer:NO];
    [window setTitle:title];
    return window;
}

- (id)add:(Class)kind id:(NSString *)name top:(CGFloat)top height:(CGFloat)height {
    CGFloat y = NSHeight([[window contentView] frame]) - top - height;
    id view = [[kind alloc] initWithFrame:NSMakeRect(20, y, 280, height)];
    [view setIdentifier:name];
    [[window contentView] addSubview:view];
    return view;
}

- (id)control:(Class)kind id:(NSString *)name top:(CGFloat)top action:(SEL)action {
    NSControl *control = [self add:kind id:name top:top height:24];
    [control setTarget:self];
    [control setAction:action];
    return control;
}

- (NSButton *)button:(NSString *)title id:(NSString *)name top:(CGFloat)top action:(SEL)action {
    NSButton *button = [self control:[NSButton class] id:name top:top action:action];
    [button setTitle:title];
    return button;
}

- (void)applicationDidFinishLaunching:(NSNotification *)notification {
    [self open:@"Showcase" frame:NSMakeRect(100, 100, 320, 480)];
    status = [self add:[NSTextField class] id:@"status" top:12 height:24];
    [status setEditable:NO];
    [status setBezeled:NO];
    [status setDrawsBackground:NO];
    [self reset];
    email = [self add:[NSTextField class] id:@"email" top:44 height:24];
    password = [self control:[NSSecureTextField class]
                          id:@"password"
                         top:76
                      action:@selector(logIn:)];
    [[email cell] setPlaceholderString:@"Email"];
    [[password cell] setSendsActionOnEndEditing:NO];
    [email setDelegate:(id)self];
    login = [self button:@"Log in" id:@"login" top:108 action:@selector(logIn:)];
    [login setEnabled:NO];
    [[self button:@"Remember me" id:@"remember" top:140
           action:@selector(report:)] setButtonType:NSSwitchButton];
    [[self control:[NSSlider class] id:@"volume" top:172 action:@selector(report:)] setMaxValue:10];
    [[self control:[NSPopUpButton class] id:@"plan" top:204 action:@selector(choose:)]
        addItemsWithTitles:[NSArray arrayWithObjects:@"Free", @"Team", nil]];
    NSSegmentedControl *sort = [self control:[NSSegmentedControl class]
                                          id:@"sort"
                                         top:236
                                      action:@selector(sort:)];
    [sort setSegmentCount:2];
    [sort setLabel:@"Name" forSegment:0];
    [sort setLabel:@"Date" forSegment:1];
    [self button:@"Delete account" id:@"delete" top:268 action:@selector(confirm:)];
    [self button:@"Settings" id:@"settings" top:300 action:@selector(settings:)];
    NSButton *star = [self button:@"Star" id:@"star" top:460 action:@selector(star:)];
    [star setTarget:nil];
    [[self button:@"Secret" id:@"hidden" top:300 action:@selector(report:)] setHidden:YES];

    NSTableView *table = [[NSTableView alloc] initWithFrame:NSMakeRect(0, 0, 260, 120)];
    NSTableColumn *column = [[NSTableColumn alloc] initWithIdentifier:@"name"];
    [column setWidth:250];
    [table addTableColumn:column];
    [table setHeaderView:nil];
    [table setDataSource:(id)self];
    [table setDelegate:(id)self];
    [[self add:[NSScrollView class] id:@"rows" top:340 height:120] setDocumentView:table];
    [table reloadData];
    [window makeKeyAndOrderFront:nil];

#if DEBUG
    [SimHarness start];
    [SimHarness addAction:@"reset" target:self selector:@selector(reset)];
    [SimHarness addAction:@"fail" target:self selector:@selector(fail)];
    [SimHarness addAction:@"hang" target:self selector:@selector(hang)];
#endif
}

- (void)reset {
    [status setStringValue:@"Signed out"];
}

- (void)fail {
    [NSException raise:@"Showcase" format:@"the store is locked"];
}

- (void)hang {
    [NSThread sleepForTimeInterval:1000];
}

- (void)controlTextDidChange:(NSNotification *)notification {
    [login setEnabled:[[email stringValue] length] > 0];
}

- (void)textDidChange:(NSNotification *)notification {
    id colour = [[essay textStorage] attribute:NSForegroundColorAttributeName
                                       atIndex:7
                                effectiveRange:NULL];
    [status setStringValue:[colour isEqual:[NSColor redColor]] ? @"Still red" : @"Bleached"];
}

- (void)logIn:(id)sender {
    NSString *verdict = [[password stringValue] isEqual:@"hunter2"] ? @"Welcome" : @"Refused";
    [status setStringValue:[NSString stringWithFormat:@"%@, %@", verdict, [email stringValue]]];
}

- (void)report:(id)sender {
    [status setStringValue:[NSString stringWithFormat:@"%@ is %d", [sender identifier],
                                                      [sender intValue]]];
}

- (void)choose:(id)sender {
    [status setStringValue:[@"Plan: " stringByAppendingString:[sender titleOfSelectedItem]]];
}

- (void)sort:(id)sender {
    [status
        setStringValue:[@"By "
                           stringByAppendingString:[sender
                                                       labelForSegment:[sender selectedSegment]]]];
}

- (void)confirm:(id)sender {
    NSAlert *alert = [NSAlert new];
    [alert setMessageText:@"Delete account?"];
    [alert addButtonWithTitle:@"Delete"];
    [alert addButtonWithTitle:@"Cancel"];
    [status setStringValue:[alert runModal] == NSAlertFirstButtonReturn ? @"Deleted" : @"Kept"];
}

- (void)settings:(id)sender {
    [self open:@"Settings" frame:NSMakeRect(500, 100, 320, 100)];
    essay = [self add:[NSTextView class] id:@"essay" top:50 height:40];
    [essay setString:@"Plain, red"];
    [essay setTextColor:[NSColor redColor] range:NSMakeRange(7, 3)];
    [essay setDelegate:(id)self];
    [[self button:@"Sync" id:@"remember" top:18
           action:@selector(report:)] setButtonType:NSSwitchButton];
    [window makeKeyAndOrderFront:nil];
}

- (NSInteger)numberOfRowsInTableView:(NSTableView *)table {
    return 30;
}

- (id)tableView:(NSTableView *)table
    objectValueForTableColumn:(NSTableColumn *)column
                          row:(NSInteger)row {
    return [NSString stringWithFormat:@"Row %d", (int)row + 1];
}

- (void)tableViewSelectionDidChange:(NSNotification *)notification {
    [status
        setStringValue:[NSString stringWithFormat:@"Picked %d",
                                                  (int)[[notification object] selectedRow] + 1]];
}

@end

int main(void) {
    [NSAutoreleasePool new];
    [[NSApplication sharedApplication] setDelegate:(id)[Showcase new]];
    [NSApp run];
    return 0;
}
