hywait_last_error(3)

# NAME

hywait_last_error, hywait_last_cl_error, hywait_set_notice_handler - learn what
went wrong

# SYNOPSIS

```
#include <hywait/hywait.h>

const char *hywait_last_error(void);
int32_t hywait_last_cl_error(void);
void hywait_set_notice_handler(
        void (*handler)(const char *message, void *data), void *data);
```

# DESCRIPTION

*hywait_last_error*() gives the cause of this thread's last error, as one line of
printable text that lasts until the thread's next hywait call.
*hywait_last_cl_error*() gives the driver's own code behind that error, or 0 if
the driver did not cause it.

The library never prints. It gives its warnings, such as the watchdog's, to the
_handler_, on any thread. The handler must not call hywait. NULL drops them.

# SEE ALSO

*hywait*(7)
