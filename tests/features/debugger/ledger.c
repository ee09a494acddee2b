// A host program to launch under the debugger.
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

int main(int argc, char **argv) {
    int sum = 0;
    for (int index = 1; index < argc; index++) printf("argument %s\n", argv[index]);
    for (int turn = 1; turn <= 10; turn++) {
        sum += doubled(turn);
        entries[turn] = sum;
    }
    printf("sum %d\n", sum);
    return 3;
}
