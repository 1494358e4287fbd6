/*
 * Opens libraries, and prints what a program can see of that. Its RUNPATH is the folder "own"
 * beside it. Usage: opener STEP..., each of open=NAME, lazy=NAME, global=NAME, peek=NAME,
 * close, find=SYMBOL, default=SYMBOL and home=SYMBOL.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *library;

static void *open_with(const char *name, int flags)
{
    return library = dlopen(name, RTLD_NOW | flags);
}

static const void *take_step(const char *verb, const char *name)
{
    if (strcmp(verb, "open") == 0)
        return open_with(name, 0);
    if (strcmp(verb, "lazy") == 0)
        return library = dlopen(name, RTLD_LAZY);
    if (strcmp(verb, "global") == 0)
        return open_with(name, RTLD_GLOBAL);
    if (strcmp(verb, "peek") == 0)
        return open_with(name, RTLD_NOLOAD);
    if (strcmp(verb, "close") == 0)
        return library && dlclose(library) == 0 ? verb : NULL;
    const void *address = dlsym(strcmp(verb, "default") == 0 ? RTLD_DEFAULT : library, name);
    Dl_info home;
    if (strcmp(verb, "home") == 0 && dladdr(address, &home))
        printf("in %s\n", home.dli_fname);
    return address;
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        const char *verb = strsep(&words[i], "="), *name = words[i] ? words[i] : "";
        const void *found = take_step(verb, name);
        const char *error = dlerror();
        /* A lookup's message begins with the handle's own file. */
        const char *missing = error ? strstr(error, "undefined symbol") : NULL;
        printf("%s %s: %s, %s\n", verb, name, found ? "yes" : "no",
               missing ? missing
               : error ? error
                       : "no error");
    }
    return 0;
}
