#include "client.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WINDOW 100 /* More than the service can take at once. */
#define LONG_EVERY 50

static uint32_t words_in(uint32_t id)
{
    return id % LONG_EVERY ? SHORT_WORDS : LONG_WORDS;
}

static size_t size_of(uint32_t id)
{
    return sizeof(uint32_t) * (1 + words_in(id));
}

static void ask(int service, uint32_t id)
{
    struct message request = {.id = id};
    for (uint32_t i = 0; i < words_in(id); i++)
        request.words[i] = id + i;
    if (send(service, &request, size_of(id), 0) < 0)
        err(1, "client: send");
}

static void check_answer(int service)
{
    struct message answer = {0};
    ssize_t size = recv(service, &answer, sizeof answer, 0);
    if (size != (ssize_t)size_of(answer.id))
        errx(1, "client: an answer is missing or cut short");
    for (uint32_t i = 0; i < words_in(answer.id); i++)
        if (answer.words[i] != (answer.id + i) * FACTOR + ADDEND)
            errx(1, "client: word %u of answer %u is wrong", i, answer.id);
}

int client_start(uint32_t requests)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        err(1, "socketpair");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    close(ends[child ? 1 : 0]);
    if (child)
        return ends[0];

    for (uint32_t asked = 0, answered = 0; answered < requests; answered++) {
        while (asked < requests && asked - answered < WINDOW)
            ask(ends[1], asked++);
        check_answer(ends[1]);
    }
    printf("client: %u answers were right\n", requests);
    exit(0);
}

int client_join(void)
{
    int status;
    return wait(&status) < 0 || status != 0;
}
