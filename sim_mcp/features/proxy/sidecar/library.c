// Loaded into an app at launch, to point its URLSessions at the proxy of its lease.
//
// It acts only if SIM_MCP_PROXY_PORT is set, and the process has URLSession. It then tells the
// proxy so, which is how the daemon knows that it loaded. If the proxy is not listening just then,
// the app's requests fail until it does: they never go to the real server instead.
//
// It also takes URLCache from each session, as that answers without asking the proxy, unless
// SIM_MCP_PROXY_KEEP_CACHE is set.
//
// It includes no header and links only libSystem, so it builds without Apple's SDK as well, and
// drags no framework into the app. Until the app asks for a session it sends no Objective-C
// message, because Foundation may not have been initialised yet.

typedef void *Object, *Selector, *Method, *Function;
typedef __SIZE_TYPE__ Size;

struct address {
#ifdef __APPLE__
    unsigned char length, family;
#else
    unsigned short family;
#endif
    unsigned char port[2], host[4], padding[8];
};

struct poll_request {
    int descriptor;
    short wanted, found;
};

char *getenv(const char *);
int atoi(const char *);
int getpid(void);
int snprintf(char *, Size, const char *, ...);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
int socket(int, int, int);
int setsockopt(int, int, int, const void *, unsigned);
int connect(int, const struct address *, unsigned);
long send(int, const void *, Size, int);
int poll(struct poll_request *, unsigned long, int);
int close(int);

enum { INTERNET = 2, STREAM = 1, READABLE = 1, LAZY = 1, ANSWER_MS = 1000 };

#ifdef __APPLE__
#define EVERY_IMAGE ((void *)-2)
enum { SOCKET_LEVEL = 0xffff, NO_SIGPIPE_OPTION = 0x1022, SEND_FLAGS = 0 };
#define SENDER "objc_msgSend"
#define IMPLEMENTATION(receiver, selector) sender
#else
#define EVERY_IMAGE ((void *)0)
enum { SEND_FLAGS = 0x4000 };  // MSG_NOSIGNAL
#define SENDER "objc_msg_lookup"
#define IMPLEMENTATION(receiver, selector) ((Function(*)(Object, Selector))sender)(receiver, selector)
#endif

static int port;
static Function sender;
static Object (*class_named)(const char *);
static Selector (*selector_named)(const char *);
static Method (*class_method)(Object, Selector), (*instance_method)(Object, Selector);
static Function (*implementation_of)(Method);
static Function (*set_implementation)(Method, Function);

// Each shape of message has its own function, as arm64 passes variadic arguments differently.

static Object send0(Object receiver, const char *name) {
    Selector selector = selector_named(name);
    return ((Object(*)(Object, Selector))IMPLEMENTATION(receiver, selector))(receiver, selector);
}

static Object send1(Object receiver, const char *name, const void *argument) {
    Selector selector = selector_named(name);
    Object (*call)(Object, Selector, const void *) = IMPLEMENTATION(receiver, selector);
    return call(receiver, selector, argument);
}

static Object string(const char *text) {
    return send1(class_named("NSString"), "stringWithUTF8String:", text);
}

static Object number(long value) {
    return send1(class_named("NSNumber"), "numberWithLong:", (const void *)value);
}

static void put(Object dictionary, const char *key, Object value) {
    Selector selector = selector_named("setObject:forKey:");
    void (*call)(Object, Selector, Object, Object) = IMPLEMENTATION(dictionary, selector);
    call(dictionary, selector, value, string(key));
}

static Object proxied(Object configuration) {
    Object proxies = send0(class_named("NSMutableDictionary"), "dictionary");
    put(proxies, "HTTPEnable", number(1));
    put(proxies, "HTTPProxy", string("127.0.0.1"));
    put(proxies, "HTTPPort", number(port));
    put(proxies, "HTTPSEnable", number(1));
    put(proxies, "HTTPSProxy", string("127.0.0.1"));
    put(proxies, "HTTPSPort", number(port));
    send1(configuration, "setConnectionProxyDictionary:", proxies);
    return configuration;
}

static Function plain_default, plain_ephemeral, plain_background, plain_shared;

static Object default_configuration(Object class, Selector selector) {
    return proxied(((Object(*)(Object, Selector))plain_default)(class, selector));
}

static Object ephemeral_configuration(Object class, Selector selector) {
    return proxied(((Object(*)(Object, Selector))plain_ephemeral)(class, selector));
}

static Object background_configuration(Object class, Selector selector, Object name) {
    return proxied(((Object(*)(Object, Selector, Object))plain_background)(class, selector, name));
}

static Function plain_simple_session, plain_delegated_session;

// An app may set a cache of its own, so this waits until a session is made, and changes a copy.
static Object uncached(Object configuration) {
    if (!configuration) return configuration;
    Object copy = send0(configuration, "copy");
    send1(copy, "setURLCache:", 0);
    return copy;
}

static Object released(Object copy, Object session) {
    if (copy) send0(copy, "release");
    return session;
}

static Object simple_session(Object class, Selector selector, Object configuration) {
    Object (*call)(Object, Selector, Object) = plain_simple_session;
    Object copy = uncached(configuration);
    return released(copy, call(class, selector, copy));
}

static Object delegated_session(Object class, Selector selector, Object configuration,
                                Object delegate, Object queue) {
    Object (*call)(Object, Selector, Object, Object, Object) = plain_delegated_session;
    Object copy = uncached(configuration);
    return released(copy, call(class, selector, copy, delegate, queue));
}

static int replace(Method method, Function wrapper, Function *plain) {
    if (!method) return 0;
    *plain = implementation_of(method);
    set_implementation(method, wrapper);
    return 1;
}

static Object shared;
static Function plain_cancel, plain_finish;

// The real shared session ignores these two. Any other raises at its next task, and ends the app.

static void invalidate_and_cancel(Object session, Selector selector) {
    if (session != __atomic_load_n(&shared, __ATOMIC_ACQUIRE))
        ((void (*)(Object, Selector))plain_cancel)(session, selector);
}

static void finish_and_invalidate(Object session, Selector selector) {
    if (session != __atomic_load_n(&shared, __ATOMIC_ACQUIRE))
        ((void (*)(Object, Selector))plain_finish)(session, selector);
}

// Sessions belong to a private subclass, which is known only once there is one.
static void protect_shared(Object class) {
    replace(instance_method(class, selector_named("invalidateAndCancel")), invalidate_and_cancel,
            &plain_cancel);
    replace(instance_method(class, selector_named("finishTasksAndInvalidate")),
            finish_and_invalidate, &plain_finish);
}

// The real shared session cannot be configured, so one with the default configuration stands in.
static Object shared_session(Object class, Selector selector) {
    (void)class, (void)selector;
    Object existing = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
    if (existing) return existing;
    Object configuration =
        send0(class_named("NSURLSessionConfiguration"), "defaultSessionConfiguration");
    Object made = send1(class_named("NSURLSession"), "sessionWithConfiguration:", configuration);
    send0(made, "retain");
    if (!__atomic_compare_exchange_n(&shared, &existing, made, 0, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE)) {
        send0(made, "release");
        return existing;
    }
    protect_shared(send0(made, "class"));
    return made;
}

static int wrap(const char *class, const char *name, Function wrapper, Function *plain) {
    Object found = class_named(class);
    return found && replace(class_method(found, selector_named(name)), wrapper, plain);
}

static int wrap_sessions(void) {
    const char *factory = "NSURLSessionConfiguration";
#ifdef __APPLE__
    // An app may load its own code, and with it CFNetwork, only after this has run.
    if (!class_named(factory))
        dlopen("/System/Library/Frameworks/CFNetwork.framework/CFNetwork", LAZY);
#endif
    if (!wrap(factory, "defaultSessionConfiguration", default_configuration, &plain_default))
        return 0;
    wrap(factory, "ephemeralSessionConfiguration", ephemeral_configuration, &plain_ephemeral);
    wrap(factory, "backgroundSessionConfigurationWithIdentifier:", background_configuration,
         &plain_background);
    if (!getenv("SIM_MCP_PROXY_KEEP_CACHE")) {
        wrap("NSURLSession", "sessionWithConfiguration:", simple_session, &plain_simple_session);
        wrap("NSURLSession", "sessionWithConfiguration:delegate:delegateQueue:", delegated_session,
             &plain_delegated_session);
    }
    return wrap("NSURLSession", "sharedSession", shared_session, &plain_shared);
}

static int find_runtime(void) {
    return (sender = dlsym(EVERY_IMAGE, SENDER)) &&
           (class_named = dlsym(EVERY_IMAGE, "objc_getClass")) &&
           (selector_named = dlsym(EVERY_IMAGE, "sel_registerName")) &&
           (class_method = dlsym(EVERY_IMAGE, "class_getClassMethod")) &&
           (instance_method = dlsym(EVERY_IMAGE, "class_getInstanceMethod")) &&
           (implementation_of = dlsym(EVERY_IMAGE, "method_getImplementation")) &&
           (set_implementation = dlsym(EVERY_IMAGE, "method_setImplementation"));
}

static void announce(int connection) {
    char request[160];
    int length = snprintf(request, sizeof request,
                          "GET http://127.0.0.1:%d/sim-mcp/attached/%d HTTP/1.1\r\n"
                          "Host: 127.0.0.1:%d\r\nConnection: close\r\n\r\n",
                          port, getpid(), port);
#ifdef __APPLE__
    int on = 1;
    setsockopt(connection, SOCKET_LEVEL, NO_SIGPIPE_OPTION, &on, sizeof on);
#endif
    struct poll_request answer = {connection, READABLE, 0};
    if (send(connection, request, (Size)length, SEND_FLAGS) == length) poll(&answer, 1, ANSWER_MS);
}

__attribute__((constructor)) static void attach(void) {
    const char *setting = getenv("SIM_MCP_PROXY_PORT");
    port = setting ? atoi(setting) : 0;
    if (port < 1 || port > 65535 || !find_runtime() || !wrap_sessions()) return;
    struct address proxy = {
        .family = INTERNET, .port = {port >> 8, port & 255}, .host = {127, 0, 0, 1}};
    int connection = socket(INTERNET, STREAM, 0);
    if (connection < 0) return;
    if (connect(connection, &proxy, sizeof proxy) == 0) announce(connection);
    close(connection);
}
