// Windows, their views and their pictures. Frames are points from the content view's top left.

#if DEBUG

#import "SMHPrivate.h"

enum { MostRows = 500 };

/// The value of a property that only some views have, or only some releases of AppKit.
static id ValueIfAny(NSObject *object, NSString *key) {
    return [object respondsToSelector:NSSelectorFromString(key)] ? [object valueForKey:key] : nil;
}

static NSString *TextOf(id value) {
    if (SMHIs(value, NSAttributedString)) return [(NSAttributedString *)value string];
    if (SMHIs(value, NSNumber)) return [(NSNumber *)value stringValue];
    return SMHIs(value, NSString) ? value : @"";
}

static NSWindow *WindowInUse(void) {
    NSWindow *front = [NSApp modalWindow] ?: [NSApp keyWindow];
    // While the person works in another app, there is no key window.
    for (NSWindow *window in [NSApp orderedWindows]) {
        if (!front && [window isVisible] && [window canBecomeKeyWindow]) front = window;
    }
    while ([front attachedSheet]) front = [front attachedSheet];
    return front;
}

NSArray *SMHWindows(void) {
    NSMutableArray *windows = [NSMutableArray array];
    NSWindow *front = WindowInUse();
    for (NSWindow *window in [NSApp windows]) {
        BOOL isUsed = window == front || [window canBecomeKeyWindow];
        if (isUsed && [window isVisible] && [window contentView]) {
            [windows insertObject:window atIndex:window == front ? 0 : [windows count]];
        }
    }
    return windows;
}

NSDictionary *SMHDescribeWindow(NSWindow *window) {
    NSString *name = [NSString stringWithFormat:@"win-%ld", (long)[window windowNumber]];
    return SMHObject(name, @"id", [window title] ?: @"", @"title", SMHBool(window == WindowInUse()),
                     @"key");
}

static NSDictionary *FrameOf(NSView *view, NSRect rect) {
    NSView *content = [[view window] contentView];
    NSRect whole = [content convertRect:[content bounds] toView:nil];
    rect = [view convertRect:rect toView:nil];
    return SMHObject([NSNumber numberWithDouble:NSMinX(rect) - NSMinX(whole)], @"x",
                     [NSNumber numberWithDouble:NSMaxY(whole) - NSMaxY(rect)], @"y",
                     [NSNumber numberWithDouble:NSWidth(rect)], @"width",
                     [NSNumber numberWithDouble:NSHeight(rect)], @"height");
}

static NSString *HandleOf(NSView *view, NSInteger part) {
    return [NSString stringWithFormat:@"%p/%ld", view, (long)part];
}

static NSView *ViewWithHandle(NSView *view, NSString *handle, NSInteger part) {
    if ([HandleOf(view, part) isEqual:handle]) return view;
    for (NSView *child in [view subviews]) {
        NSView *found = ViewWithHandle(child, handle, part);
        if (found) return found;
    }
    return nil;
}

NSView *SMHFind(NSString *handle, NSInteger *part) {
    // A handle is compared with the living views' own, and never followed as an address.
    *part = [(NSString *)[[handle componentsSeparatedByString:@"/"] lastObject] integerValue];
    for (NSWindow *window in SMHWindows()) {
        NSView *found = ViewWithHandle([window contentView], handle, *part);
        if (found) return found;
    }
    return nil;
}

BOOL SMHIsEnabled(NSView *view, NSInteger part) {
    if (SMHIs(view, NSControl) && ![(NSControl *)view isEnabled]) return NO;
    return part < 0 || !SMHIs(view, NSSegmentedControl) ||
           [(NSSegmentedControl *)view isEnabledForSegment:part];
}

static NSMutableDictionary *NewNode(NSView *view, NSInteger part, NSString *role, NSString *label,
                                    BOOL isSelected) {
    return SMHObject(role, @"role", label ?: @"", @"label", HandleOf(view, part), @"handle",
                     SMHBool(isSelected), @"selected", SMHBool(SMHIsEnabled(view, part)),
                     @"enabled");
}

static NSMutableDictionary *Describe(NSView *view);

/// Rows out of sight have no views, so they are listed by what the data source says of them.
static NSArray *Rows(NSTableView *table) {
    NSMutableArray *rows = [NSMutableArray array];
    NSInteger first =
        MAX((NSInteger)[table rowsInRect:[table visibleRect]].location - MostRows / 2, 0);
    id<NSTableViewDataSource> source = [table dataSource];
    BOOL hasValues = [(NSObject *)source respondsToSelector:@selector(tableView:
                                                                objectValueForTableColumn:row:)];
    for (NSInteger row = first; row < MIN([table numberOfRows], first + MostRows); row++) {
        NSMutableArray *texts = [NSMutableArray array], *children = [NSMutableArray array];
#ifndef GNUSTEP
        for (NSView *cell in [[table rowViewAtRow:row makeIfNecessary:NO] subviews]) {
            [children addObject:Describe(cell)];
            if (SMHIs(cell, NSTableCellView)) {
                NSTextField *field = [(NSTableCellView *)cell textField];
                if (field && !SMHIs(field, NSSecureTextField))
                    [texts addObject:[field stringValue]];
            }
        }
#endif
        for (NSTableColumn *column in hasValues && ![texts count] ? [table tableColumns] : nil) {
            if (SMHIs([column dataCell], NSSecureTextFieldCell)) continue;
            NSString *text = TextOf([source tableView:table
                            objectValueForTableColumn:column
                                                  row:row]);
            if ([text length]) [texts addObject:text];
        }
        NSMutableDictionary *node = NewNode(
            table, row, @"cell", [texts componentsJoinedByString:@", "], [table isRowSelected:row]);
        [node setObject:FrameOf(table, [table rectOfRow:row]) forKey:@"frame"];
        [node setObject:children forKey:@"children"];
        [rows addObject:node];
    }
    return rows;
}

static NSArray *Children(NSView *view) {
    if (SMHIs(view, NSTableView)) return Rows((NSTableView *)view);
    NSMutableArray *children = [NSMutableArray array];
    if (SMHIs(view, NSSegmentedControl)) {
        NSSegmentedControl *control = (NSSegmentedControl *)view;
        for (NSInteger i = 0; i < [control segmentCount]; i++) {
            [children addObject:NewNode(view, i, @"tab", [control labelForSegment:i],
                                        [control isSelectedForSegment:i])];
        }
    } else if (SMHIs(view, NSTabView)) {
        NSTabView *tabs = (NSTabView *)view;
        for (NSTabViewItem *item in [tabs tabViewItems]) {
            NSInteger index = [tabs indexOfTabViewItem:item];
            [children addObject:NewNode(view, index, @"tab", [item label],
                                        item == [tabs selectedTabViewItem])];
        }
    }
    // Inside a control is only its own machinery, such as the editor that holds a password.
    if (SMHIs(view, NSControl) || SMHIs(view, NSText)) return children;
    for (NSView *child in [view subviews]) {
        if (![child isHidden] && !SMHIs(child, NSScroller)) [children addObject:Describe(child)];
    }
    return children;
}

static NSDictionary *FieldFacts(NSTextField *field) {
    NSString *text = [[field currentEditor] string] ?: [field stringValue];
    BOOL isSecure = SMHIs([field cell], NSSecureTextFieldCell) || SMHIs(field, NSSecureTextField);
    if (!isSecure && ![field isEditable]) return SMHObject(@"text", @"role", text, @"label");
    NSString *bullet = [NSString stringWithFormat:@"%C", (unichar)0x2022];
    if (isSecure)
        text = [@"" stringByPaddingToLength:[text length] withString:bullet startingAtIndex:0];
    NSString *role = isSecure                      ? @"securefield"
                     : SMHIs(field, NSSearchField) ? @"searchfield"
                                                   : @"textfield";
    return SMHObject(role, @"role", SMHAutoreleased([text copy]), @"value",
                     SMHBool([field currentEditor]), @"focused",
                     TextOf(ValueIfAny([field cell], @"placeholderString")), @"placeholder");
}

static NSDictionary *ButtonFacts(NSButton *button) {
    // A button does not say what type it was given. Only one that toggles shows its state.
    NSButtonCell *cell = (NSButtonCell *)[button cell];
    if (!SMHIs(cell, NSButtonCell) || ![cell showsStateBy])
        return SMHObject(@"button", @"role", [button title], @"label");
    return SMHObject(@"checkbox", @"role", SMHBool([button state] == NSControlStateValueOn),
                     @"value", [button title], @"label");
}

static NSDictionary *Facts(NSView *view) {
    if (SMHIs(view, NSTextField)) return FieldFacts((NSTextField *)view);
    if (SMHIs(view, NSPopUpButton))
        return SMHObject(@"popup", @"role", [(NSPopUpButton *)view titleOfSelectedItem] ?: @"",
                         @"value");
    if (SMHIs(view, NSButton)) return ButtonFacts((NSButton *)view);
    if (SMHIs(view, NSSwitch)) {
        return SMHObject(@"switch", @"role",
                         SMHBool([(NSSwitch *)view state] == NSControlStateValueOn), @"value");
    }
    if (SMHIs(view, NSSlider)) {
        NSSlider *slider = (NSSlider *)view;
        double share = ([slider doubleValue] - [slider minValue]) /
                       (([slider maxValue] - [slider minValue]) ?: 1);
        NSString *percentage = [NSString stringWithFormat:@"%.0f%%", 100 * share];
        return SMHObject(@"slider", @"role", percentage, @"value");
    }
    if (SMHIs(view, NSTextView)) {
        NSString *text = SMHAutoreleased([[(NSTextView *)view string] copy]);
        if (![(NSTextView *)view isEditable]) return SMHObject(@"text", @"role", text, @"label");
        return SMHObject(@"textview", @"role", text, @"value",
                         SMHBool([[view window] firstResponder] == view), @"focused");
    }
    if (SMHIs(view, NSScrollView)) return SMHObject(@"scroll", @"role");
    if (SMHIs(view, NSImageView)) return SMHObject(@"image", @"role");
    if (SMHIs(view, NSProgressIndicator)) return SMHObject(@"progress", @"role");
    BOOL isContainer =
        !SMHIs(view, NSControl) || SMHIs(view, NSTableView) || SMHIs(view, NSSegmentedControl);
    NSString *role = isContainer ? @"" : TextOf(ValueIfAny(view, @"accessibilityRole"));
    return SMHObject([role length] ? role : @"group", @"role");
}

static NSMutableDictionary *Describe(NSView *view) {
    NSMutableDictionary *node = NewNode(view, -1, @"group", nil, NO);
    [node addEntriesFromDictionary:Facts(view)];
    if (![TextOf([node objectForKey:@"label"]) length])
        [node setObject:TextOf(ValueIfAny(view, @"accessibilityLabel")) forKey:@"label"];
    NSString *name = TextOf(ValueIfAny(view, @"accessibilityIdentifier"));
    [node setObject:[name length] ? name : TextOf(ValueIfAny(view, @"identifier")) forKey:@"id"];
    [node setObject:FrameOf(view, [view bounds]) forKey:@"frame"];
    [node setObject:Children(view) forKey:@"children"];
    return node;
}

NSDictionary *SMHTree(NSWindow *window) {
    NSMutableDictionary *root = Describe([window contentView]);
    if (window == [NSApp modalWindow] || [(NSNumber *)ValueIfAny(window, @"isSheet") boolValue]) {
        [root setObject:@"alert" forKey:@"role"];
    }
    return root;
}

NSData *SMHSnapshot(NSWindow *window) {
    // The window's background is drawn by the view that holds the content view.
    NSView *content = [window contentView], *canvas = [content superview] ?: content;
    NSRect area = [content convertRect:[content bounds] toView:canvas];
    [window displayIfNeeded];
    NSBitmapImageRep *bitmap = [canvas bitmapImageRepForCachingDisplayInRect:area];
    if (!bitmap) return nil;
    [canvas cacheDisplayInRect:area toBitmapImageRep:bitmap];
#ifdef GNUSTEP
    return [bitmap representationUsingType:NSPNGFileType properties:[NSDictionary dictionary]];
#else
    return [bitmap representationUsingType:NSBitmapImageFileTypePNG
                                properties:[NSDictionary dictionary]];
#endif
}

#endif
