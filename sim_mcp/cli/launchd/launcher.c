// The executable of sim-mcp.app. It runs SIM_MCP_DAEMON_PATH as its child, and waits: macOS gives
// a child the permissions of the app above it, which an exec would throw away.

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

static const int passed_on[] = {SIGTERM, SIGINT, SIGHUP};
static pid_t child;

static void pass_on(int number) { kill(child, number); }

int main(int argc, char **argv) {
    if (argc < 1 || !(argv[0] = getenv("SIM_MCP_DAEMON_PATH"))) {
        fputs("Only launchd starts this app. Run: sim-mcp launchd create --app\n", stderr);
        return EX_CONFIG;
    }
    // A signal that comes before there is a child to pass it to must wait.
    sigset_t all, former;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &former);
    if ((child = fork()) == 0) {
        sigprocmask(SIG_SETMASK, &former, NULL);
        execv(argv[0], argv);
    }
    if (child <= 0) {
        perror(argv[0]);
        return EX_CONFIG;
    }
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++) signal(passed_on[i], pass_on);
    sigprocmask(SIG_SETMASK, &former, NULL);
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) return EX_OSERR;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
