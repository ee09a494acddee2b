// A host program to launch under the debugger.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int entries[250];

void nothing(void) {}

int slowly(void) { return sleep(30); }

int doubled(int number) {
    int twice = number * 2;
    return twice;
}

// Two orphans: one stays in the group with no variables, and one has a session of its own.
void start_children(const char *pid_file) {
    for (int kind = 0; kind < 2; kind++) {
        if (fork()) continue;
        if (fork()) _exit(0);
        signal(SIGHUP, SIG_IGN);
        if (kind) setsid();
        FILE *pids = fopen(pid_file, "a");
        fprintf(pids, "%d\n", getpid());
        fclose(pids);
        char *argv[] = {"/bin/sleep", "300", NULL}, *none[] = {NULL};
        kind ? execv(argv[0], argv) : execve(argv[0], argv, none);
    }
}

int main(int argc, char **argv) {
    int sum = 0;
    for (int index = 1; index < argc; index++) printf("argument %s\n", argv[index]);
    if (getenv("NOTE")) printf("note %s\n", getenv("NOTE"));
    if (getenv("CHILDREN")) start_children(getenv("CHILDREN"));
    for (int turn = 1; turn <= 10; turn++) {
        sum += doubled(turn);
        entries[turn] = sum;
    }
    printf("sum %d\n", sum);
    return 3;
}
