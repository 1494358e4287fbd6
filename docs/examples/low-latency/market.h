/* A stand-in for a market: a thread that sends ticks over loopback UDP and takes the decisions. */
#ifndef MARKET_H
#define MARKET_H

#include <stdint.h>

#define SYMBOLS 8

struct tick {
    uint32_t number;
    uint32_t symbol;
    float price;
    float volume;
};

struct decision {
    uint32_t number; /* Of the tick. */
    int32_t side;    /* 1 to buy, -1 to sell, 0 to do nothing. */
};

/* Starts sending ticks, and returns the connected socket that they arrive on. */
int market_open(uint32_t ticks);

/* Prints what was traded. Returns 0 if every tick had its decision, and the trades were sane. */
int market_close(void);

#endif
