// Built for the iOS simulator, to have real addresses to symbolicate. It needs no SDK.
int divide(int total, int people) {
    return total / people;
}

void split_bill(int people) {
    divide(100, people);
}

int main(void) {
    split_bill(0);
    return 0;
}
