hywait-policy(7)

# NAME

hywait-policy - how a queue trades CPU time against lateness

# SYNOPSIS

\[_name_][*,*_setting_*=*_value_]...

# DESCRIPTION

One grammar names a policy everywhere: in *hywait_attach*(3), in the options of
*hywait*(1) and in *HYWAIT_POLICY*. The name comes first, and is *balanced* if
there are only settings. Letter case and spaces around words do not matter, and
an underscore may stand for a hyphen.

Lateness is the time that a wait adds to the work's own. The first three policies
choose a mechanism for each wait, to minimise CPU time + price x lateness. They use
the driver's own wait unless it is known, or seen, to spin.

*latency*
	Price 1000. Is awake and spinning well before the work can end.

*balanced*
	Price 10.

*power*
	Price 0.3, with a charge for each wake-up and no tail of short sleeps.

The others use one mechanism.

*spin*
	Never sleeps or yields.

*backoff*
	Spins for an adaptive window, then sleeps for growing times.

*futex*, *uring*
	Sleep on a futex, or in an io_uring, until the end is signalled or predicted.

*native*
	The driver's own wait.

# BOUNDS

However wrong the forecast, a sleep that only a timer will end lasts no longer
than the larger of a time and a share of the wait so far: 0.5 ms and 0.1% under
*latency*, 25 ms and 10% under *power*, and 5 ms and 2% under the others.

A queue may lose 2.5% of its time in all, plus 5.2 ms; more at a price below 10.
Beyond that it distrusts its forecasts until time has made up for the loss.

# SETTINGS

A _time_ runs from 1us to 86400s, in *ns*, *us*, *ms* or *s*. A _share_ runs from
0.001% to 100%.

*price*=_number_
	What a nanosecond of lateness costs in CPU time, from 0.001 to 1000000.

*watchdog*=_time_
	Warn of a wait that lasts longer, naming its queue and kernel.

*io-uring*=*on*|*off*|*auto*
	With *on*, sleep in an io_uring; with *off*, never. With *auto* only *uring*
	does, and a program that starts with a timer slack of 300 us or more;
	and neither under a seccomp
	filter. A futex always stands in.

## Budgets

These are ceilings. The engine steers the price to keep under them, and its
statistics say when it cannot.

*max-late*=_time_
	The mean lateness of a wait.

*max-slowdown*=_share_
	Lateness, as a share of the time from one wait to the next.

*max-cpu*=_share_
	The share of one core that goes on waits and launches.

*max-sleep*=_time_
	The length of any one sleep. It replaces the policy's own bound.

## The driver

These state what the engine would otherwise assume or find out. *hywait doctor*
prints the right values. Each also takes *auto*.

*driver-wait*=*spins*|*sleeps*
	What the driver's own wait does.

*polling*=*works*|*broken*
	Whether an event's status can be polled.

*callbacks*=*prompt*|*late*
	Prompt callbacks may be used to wake a sleep. *hywait run* delivers late ones
	itself.

# EXAMPLES

```
balanced,max-late=50us
power,max-sleep=1ms,io-uring=off
max-cpu=3%
```

# SEE ALSO

*hywait*(1), *hywait*(7), *hywait_register_policy*(3)
