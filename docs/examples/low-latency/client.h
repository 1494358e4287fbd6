/* The service's client: another process, which sends requests and checks every answer. */
#ifndef CLIENT_H
#define CLIENT_H

#include <stdint.h>

#define SHORT_WORDS 4
#define LONG_WORDS 256

/* The answer to each word is word * FACTOR + ADDEND. */
#define FACTOR 3U
#define ADDEND 7U

/* A request or its answer. Only the words in use are sent. */
struct message {
    uint32_t id;
    uint32_t words[LONG_WORDS];
};

/* Starts the client, and returns the service's end of its socket. It hangs up when it is done. */
int client_start(uint32_t requests);

/* Returns 0 if every request had the right answer. */
int client_join(void);

#endif
