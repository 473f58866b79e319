// Prints how many primes lie below its argument.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    const long limit = argc > 1 ? atol(argv[1]) : 0;
    long count = 0;
    for (long number = 2; number < limit; ++number) {
        long divisor = 2;
        while (divisor * divisor <= number && number % divisor != 0) ++divisor;
        count += divisor * divisor > number;
    }
    return printf("%ld\n", count) < 0;
}
