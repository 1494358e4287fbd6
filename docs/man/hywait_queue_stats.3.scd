hywait_queue_stats(3)

# NAME

hywait_queue_stats, hywait_kernel_stats, hywait_mechanism_name - see how a queue
has been waited for

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_queue_stats(hywait_queue *queue, struct hywait_stats *stats);
int hywait_kernel_stats(hywait_queue *queue, size_t index,
                        struct hywait_stats *stats);
const char *hywait_mechanism_name(enum hywait_mechanism mechanism);
```

# DESCRIPTION

*hywait_queue_stats*() gives a queue's totals since it was attached.
*hywait_kernel_stats*() gives those of each kernel or named work in turn, from
_index_ 0. Set _stats->size_ to *sizeof(struct hywait_stats)* first.

The totals count waits and wake-ups; time waited, spun, slept and spent in the
driver; CPU time; and lateness, as an estimate and as a bound, in all and for the
worst wait. They also give the duration last expected, the budgets that are unmet, and the error with which
io_uring was refused. _hywait/stats.h_ describes each field.

_chosen_ counts waits by the mechanism that they spent longest in.
*hywait_mechanism_name*() names each index of it.

# RETURN VALUE

0; *-ENOENT* for an _index_ past the last; *-EINVAL* for a bad argument.

# SEE ALSO

*hywait*(7), *hywait_attach*(3)
