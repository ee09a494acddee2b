// Taps and text. Each is checked and answered first, and done in the run loop's next turn, because
// a button may run a dialog and not return until that is closed.

#if DEBUG

#import "SMHPrivate.h"

static NSDictionary *Refusal(NSString *code, NSString *why) {
    return SMHObject(SMHBool(NO), @"ok", code, @"code", why, @"detail");
}

static NSInteger PartCount(NSView *view) {
    if (SMHIs(view, NSTableView)) return [(NSTableView *)view numberOfRows];
    if (SMHIs(view, NSTabView)) return [(NSTabView *)view numberOfTabViewItems];
    return SMHIs(view, NSSegmentedControl) ? [(NSSegmentedControl *)view segmentCount] : 0;
}

static BOOL TakesText(NSView *view) {
    if (SMHIs(view, NSTextField)) return [(NSTextField *)view isEditable];
    return SMHIs(view, NSTextView) && [(NSTextView *)view isEditable];
}

/// Who would get this action if `window` were the key window, as a click would make it.
static id ResponderTo(SEL action, NSWindow *window) {
    for (NSResponder *next = [window firstResponder] ?: window; next; next = [next nextResponder]) {
        if ([next respondsToSelector:action]) return next;
    }
    if ([(NSObject *)[window delegate] respondsToSelector:action]) return [window delegate];
    NSObject *document = [(NSWindowController *)[window windowController] document];
    return [document respondsToSelector:action] ? document : nil;
}

static void SendAction(NSControl *control) {
    if ([control action]) [control sendAction:[control action] to:[control target]];
}

static void SelectRow(NSTableView *table, NSInteger row) {
    id<NSTableViewDelegate> delegate = [table delegate];
    BOOL asks = [(NSObject *)delegate respondsToSelector:@selector(tableView:shouldSelectRow:)];
    if (asks && ![delegate tableView:table shouldSelectRow:row]) return;
    [table selectRowIndexes:[NSIndexSet indexSetWithIndex:(NSUInteger)row] byExtendingSelection:NO];
    SendAction(table);
}

static void Reveal(NSView *view, NSInteger part) {
    BOOL isRow = part >= 0 && SMHIs(view, NSTableView);
    [view scrollRectToVisible:isRow ? [(NSTableView *)view rectOfRow:part] : [view bounds]];
}

static void Tap(NSView *view, NSInteger part) {
    if (SMHIs(view, NSTableView)) {
        SelectRow((NSTableView *)view, part);
    } else if (SMHIs(view, NSTabView)) {
        [(NSTabView *)view selectTabViewItemAtIndex:part];
    } else if (SMHIs(view, NSSegmentedControl)) {
        NSSegmentedControl *control = (NSSegmentedControl *)view;
        BOOL toggles =
            [(NSSegmentedCell *)[control cell] trackingMode] == NSSegmentSwitchTrackingSelectAny;
        if (toggles)
            [control setSelected:![control isSelectedForSegment:part] forSegment:part];
        else
            [control setSelectedSegment:part];
        SendAction(control);
    } else if (SMHIs(view, NSSwitch)) {
        [(NSSwitch *)view setState:![(NSSwitch *)view state]];
        SendAction((NSSwitch *)view);
    } else if (SMHIs(view, NSButton)) {
        [(NSButton *)view performClick:nil];
    } else {
        [[view window] makeFirstResponder:view];
    }
}

/// Through the editor, so that delegates, bindings and formatters see it as they see typing.
static void TypeInto(NSView *view, NSString *text) {
    NSTextField *field = SMHIs(view, NSTextField) ? (NSTextField *)view : nil;
    BOOL submits = field && [text hasSuffix:@"\n"];
    if (submits) text = [text substringToIndex:[text length] - 1];
    if (![field currentEditor]) [[view window] makeFirstResponder:view];
    NSTextView *editor = field ? (NSTextView *)[field currentEditor] : (NSTextView *)view;
    NSString *old = [editor string];
    // Retyping what is there already would lose its styles and attachments.
    NSUInteger kept = !field && [old length] && [text hasPrefix:old] ? [old length] : 0;
    NSRange replaced = NSMakeRange(kept, [old length] - kept);
    text = [text substringFromIndex:kept];
    if ([editor shouldChangeTextInRange:replaced replacementString:text]) {
        [editor replaceCharactersInRange:replaced withString:text];
        [editor didChangeText];
    }
    if (submits) [editor insertNewline:nil];
}

static void Assign(NSView *view, NSString *text) {
    if (SMHIs(view, NSPopUpButton)) {
        NSPopUpButton *popup = (NSPopUpButton *)view;
        [popup selectItemWithTitle:text];
        [[popup menu] performActionForItemAtIndex:[popup indexOfItemWithTitle:text]];
    } else if (SMHIs(view, NSSlider)) {
        NSSlider *slider = (NSSlider *)view;
        [slider setDoubleValue:[slider minValue] +
                               ([slider maxValue] - [slider minValue]) * [text doubleValue] / 100];
        SendAction(slider);
    } else {
        TypeInto(view, text);
    }
}

static NSDictionary *Objection(NSString *route, NSView *view, NSInteger part, NSString *text) {
    if (!view || part >= PartCount(view))
        return Refusal(@"not_found", @"The element has just gone. Look again.");
    NSWindow *window = [view window];
    if ([window attachedSheet] ||
        ([NSApp modalWindow] && window != [NSApp modalWindow] && ![window worksWhenModal])) {
        return Refusal(@"covered", @"A dialog blocks this window. Turn to it and answer it first.");
    }
    if ([route isEqual:@"reveal"]) return nil;
    if (!SMHIsEnabled(view, part))
        return Refusal(@"disabled", @"The element has just been disabled.");
    BOOL hasChoices = SMHIs(view, NSPopUpButton) || SMHIs(view, NSSlider);
    if ([route isEqual:@"tap"]) {
        if (hasChoices)
            return Refusal(@"unsupported",
                           @"The harness cannot open or drag this. Use ui_set_value.");
        if (part >= 0 || TakesText(view) || SMHIs(view, NSButton) || SMHIs(view, NSSwitch))
            return nil;
        return Refusal(
            @"unsupported",
            @"This view takes no tap from the harness. Tap a control, or use app_action.");
    }
    if (!text || !(hasChoices || TakesText(view)))
        return Refusal(@"unsupported", @"This view takes no text.");
    if (SMHIs(view, NSPopUpButton) && ![[(NSPopUpButton *)view itemWithTitle:text] isEnabled]) {
        NSString *titles = [[(NSPopUpButton *)view itemTitles] componentsJoinedByString:@", "];
        return Refusal(@"invalid_argument",
                       [NSString stringWithFormat:@"Pass an enabled one of: %@.", titles]);
    }
    return nil;
}

/// A dialog notices that it was told to close, and windows update, only when an event comes.
static void WakeEventLoop(void) {
#ifdef GNUSTEP
    NSEventType type = NSApplicationDefined;
#else
    NSEventType type = NSEventTypeApplicationDefined;
#endif
    NSEvent *nothing = [NSEvent otherEventWithType:type
                                          location:NSZeroPoint
                                     modifierFlags:0
                                         timestamp:0
                                      windowNumber:0
                                           context:nil
                                           subtype:0
                                             data1:0
                                             data2:0];
    [NSApp postEvent:nothing atStart:NO];
}

static NSTimeInterval settledBy;

BOOL SMHIsMidInput(void) {
    return ![NSApp modalWindow] && [NSDate timeIntervalSinceReferenceDate] < settledBy;
}

@interface SMHInput : NSObject
@end

@implementation SMHInput

+ (void)carryOut:(NSDictionary *)input {
    NSView *view = [input objectForKey:@"view"];
    NSString *route = [input objectForKey:@"route"], *text = [input objectForKey:@"text"];
    NSInteger part = [(NSNumber *)[input objectForKey:@"part"] integerValue];
    if (!Objection(route, view, part, text)) {
        // A control with no target acts on the key window, which may be another one, or none.
        NSControl *control = SMHIs(view, NSControl) ? (NSControl *)view : nil;
        BOOL isLoose = [control action] && ![control target];
        if (isLoose) [control setTarget:ResponderTo([control action], [view window])];
        Reveal(view, part);
        if ([route isEqual:@"tap"]) Tap(view, part);
        if ([route isEqual:@"setText"]) Assign(view, text);
        if (isLoose) [control setTarget:nil];
    }
    settledBy = 0;
    WakeEventLoop();
}

@end

NSDictionary *SMHAct(NSString *route, NSDictionary *arguments) {
    NSInteger part;
    NSView *view = SMHFind([arguments objectForKey:@"node"], &part);
    NSString *text = [arguments objectForKey:@"text"];
    NSDictionary *objection = Objection(route, view, part, text);
    if (objection) return objection;
    // The limit is for an action that opens a menu, or raises.
    settledBy = [NSDate timeIntervalSinceReferenceDate] + 2;
    NSDictionary *input = SMHObject(view, @"view", route, @"route",
                                    [NSNumber numberWithInteger:part], @"part", text, @"text");
    [[SMHInput class] performSelector:@selector(carryOut:)
                           withObject:input
                           afterDelay:0
                              inModes:SMHRunLoopModes()];
    return SMHObject(SMHBool(YES), @"ok");
}

#endif
