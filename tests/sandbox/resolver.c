/* Stands in for the name service: logs each name that is looked up, and answers with the loopback address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>

typedef int resolver(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    FILE *log = fopen(LOG, "a");
    fprintf(log, "%s\n", name);
    fclose(log);
    return ((resolver *)dlsym(RTLD_NEXT, "getaddrinfo"))("127.0.0.1", service, hints, found);
}
