#include "market.h"

#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define BURST_TICKS 100
#define LULL_US 2000
#define TREND_TICKS 200 /* Prices rise for so long, then fall for as long. */

static struct {
    pthread_t thread;
    int socket;
    uint32_t ticks, buys, sells, against_trend;
} market;

static int bind_to_loopback(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof *address;
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)address, size) ||
        getsockname(descriptor, (struct sockaddr *)address, &size))
        err(1, "binding a loopback socket");
    return descriptor;
}

static void *run(void *unused)
{
    float price = 100;
    for (uint32_t number = 0; number < market.ticks; number++) {
        int trend = number / TREND_TICKS % 2 ? -1 : 1;
        price += 0.05F * (float)trend;
        struct tick tick = {number, number % SYMBOLS, price, (float)(1 + number % 3)};
        struct decision decision;
        if (send(market.socket, &tick, sizeof tick, 0) != sizeof tick ||
            recv(market.socket, &decision, sizeof decision, 0) != sizeof decision)
            err(1, "the market's socket");
        if (decision.number != number)
            errx(1, "tick %u got the decision for tick %u", number, decision.number);
        market.buys += decision.side > 0;
        market.sells += decision.side < 0;
        market.against_trend += decision.side == -trend;
        if (number % BURST_TICKS == BURST_TICKS - 1)
            usleep(LULL_US);
    }
    return unused;
}

int market_open(uint32_t ticks)
{
    struct sockaddr_in ours, theirs;
    int trader = bind_to_loopback(&theirs);
    market.socket = bind_to_loopback(&ours);
    market.ticks = ticks;
    if (connect(market.socket, (struct sockaddr *)&theirs, sizeof theirs) ||
        connect(trader, (struct sockaddr *)&ours, sizeof ours))
        err(1, "connect");
    if (pthread_create(&market.thread, NULL, run, NULL))
        errx(1, "cannot start the market's thread");
    return trader;
}

int market_close(void)
{
    pthread_join(market.thread, NULL);
    close(market.socket);
    printf("%u ticks: %u buys, %u sells, %u of them against the trend\n", market.ticks, market.buys,
           market.sells, market.against_trend);
    return market.against_trend > 0 || (market.ticks >= 2 * TREND_TICKS && market.sells == 0);
}
