hywait(1)

# NAME

hywait - run a CUDA or OpenCL program without its waits burning a core

# SYNOPSIS

*hywait run* [_option_...] *--* _program_ [_argument_...]

*hywait status* [_option_...] [_pid_|_program_]

*hywait set* [_option_...] _pid_|_program_ _spec_

*hywait trace* [_option_...] _pid_|_program_ _file_

*hywait doctor* [*--json*]

*hywait tune* [_option_...] _trace_

*hywait bench* [_option_...]

# DESCRIPTION

Some GPU drivers spin for the whole of every wait. hywait learns how long each
kernel takes, sleeps while its end is unlikely, and spins when it is near.

*hywait* _command_ *--help* lists a command's options, and *hywait --version*
prints the version.

# RUN

Runs _program_ and its children with a layer in the OpenCL loader, which takes
over *clFinish*, *clWaitForEvents* and every blocking enqueue where the driver is
known, or seen, to spin in them; and callbacks where they are late. If the loader has
no layers, an installed one that has them is put in front, provided that it lists
the same devices.

Where CUDA's driver is installed, it also sets *LD_PRELOAD*, to take over the
synchronising of streams, events and contexts, and the copies and frees that wait.
A stream counts as a queue.

Nothing is printed unless something is wrong.

*--policy* _spec_
	The policy of every queue. See *hywait-policy*(7).

*--queue* _selector_=_spec_
	A policy for some queues; may be repeated. The selector is *index:*_N_, by
	order of creation from 0; *device:*_name_, by part of a device's name;
	*program:*_pattern_, for all of a program's queues; or *kernel:*_pattern_,
	for the waits on a kernel.

*--config* _file_
	Read rules from _file_, and not from those under *FILES*.

*--plugin* _file_
	Load a policy from a shared object. See *hywait_register_policy*(3).

*--report*[=_file_]
	At exit, report the waits, CPU time and lateness of each queue and kernel:
	to standard error, or as JSON to _file_, which needs the equals sign.

*--trace* _file_
	Record each enqueue, estimate, sleep and completion, for Perfetto or *tune*.

*--poll-wait*[=_time_]
	Let a status query wait, for at most _time_ or 10 ms, once the program has
	asked about the same event 16 times in a tight loop. By default no query
	blocks, and *--report* says what such loops cost.

# STATUS

Lists each running process that uses the layer or the library, with its queues:
their policies, waits a second, CPU used and saved, and lateness. It says when a
driver is left alone, and when a busy host or a CPU quota overrides a policy.
A mailbox's replies that come within its first spin are not counted.
Only a process's own user, and root, can see, change or trace it.

*--watch*
	Show it again every second.

*--json*, *--prometheus*
	Print JSON, or metrics for node\_exporter's textfile collector.

# SET

Changes the policy of a process, or of all those of a program, until they exit.
Each queue takes it at its next enqueue, wait or poll. It replaces the rules for
kernels, and *native* turns hywait off. A wrong _spec_ changes nothing.

*--queue* _selector_[=_spec_]
	Change only the queues with *index:*_N_ or *device:*_name_; may be repeated.

*--plugin* _file_
	Check _spec_ against this plug-in, which the process must have loaded.

# TRACE

Records a running process's waits into _file_, for Perfetto or *tune*.

*--seconds* _n_
	How long to record, from 0.5 to 600. The default is 10.

*--force*
	Trace a process even if it has a seccomp filter, which must allow threads
	and files.

# DOCTOR

Measures the host's timers, and each kind of device with and without *run*, for a
few seconds. It says what hywait will gain, which may be nothing, and gives a
*--queue* rule for each device. What it cannot tell, as on a busy host, it leaves
out of the rule.

*--json*
	Print the findings as JSON.

# TUNE

Replays a trace through the policies in simulated time. For each queue it prints
CPU time against lateness, and the *--policy* line to use. That is the recorded
policy, unless another beats it by more than the noise.

*--max-late* _time_, *--max-slowdown* _share_, *--max-cpu* _share_
	Budgets that the chosen policy must meet.

*--policy* _spec_
	Try this in place of the usual range; may be repeated.

*--plugin* _file_
	Also try the policy in this shared object.

*--warm-up* _n_
	Leave the first _n_ waits out of the figures.

*--json* _file_, *--plot* _file.svg_
	Save the figures, or draw them for the busiest queue.

# BENCH

Measures hywait beside the driver's own wait and other ways of waiting.

*--suite* _name_
	What to measure: *wait* by default. *--help* lists the suites.

*--api* _name_
	*opencl* by default, or *cuda* for the *wait*, *shapes* and *overhead* suites.

*--device* _device_
	Part of a name, an index, *sim* or *sim-time*. The default is the first GPU,
	or else the simulated one.

*--quick*
	A run of under 15 seconds, which shows the driver, the best other way of
	waiting, and hywait. With *--full* it shows every table.

*--methods* _list_, *--workloads* _list_
	Run only these.

*--plugin* _file_
	Also run the policy in this shared object.

*--compare-with* _hywait_
	Also run the drop-in of another installation, given its _bin/hywait_.

*--seed* _n_, *--scale* _factor_
	Seed the workloads, and multiply their kernels' durations.

*--rounds* _n_, *--cell-ms* _ms_, *--count* _n_
	How often each method runs each workload, and for how long; or, in the
	*loop* suite, for how many exchanges.

*--json* _file_
	Save every figure.

*--plot* _file.svg_, *--from* _file_
	Draw CPU against lateness, for this run or one that *--json* saved.

# ENVIRONMENT

*HYWAIT_POLICY*, *HYWAIT_QUEUE*, *HYWAIT_CONFIG*, *HYWAIT_PLUGIN*, *HYWAIT_REPORT*, *HYWAIT_TRACE*, *HYWAIT_POLL_WAIT*
	The options of *run*, which override them. Rules in *HYWAIT_QUEUE* are
	joined by semicolons. *HYWAIT_REPORT=1* means standard error. A wrong value
	gives one warning and the default. A privileged process ignores them all.

*HYWAIT_STATUS*
	With *off*, a process is hidden from *status*, *set* and *trace*, and keeps no
	descriptor for them. With *sealed*, the file behind that descriptor is one that
	not even root can truncate, also under a seccomp filter. The filter must then
	not kill for *memfd_create*(2).

*OPENCL_LAYERS*
	Set it to the path of _libhywait-layer.so_, in the _hywait_ folder beside
	the library, to use the layer without *run*.

*LD_PRELOAD*
	The same for CUDA, with _libhywait-preload.so_.

# FILES

_/etc/hywait.conf_, _~/.config/hywait.conf_
	Rules as for *run --queue*, one to a line, with comments after *#*. The last
	match wins, and options and variables win over both files. A bad line gives one
	warning. The second is in *XDG_CONFIG_HOME* if that is set, and a privileged
	process ignores it.

# EXIT STATUS

2 for a wrong option. *run* gives 127 if the program is not found, 126 if it
cannot be run, and otherwise the program's own status. *bench* gives 1 if a
method failed or it cannot use the device or a file, and *tune* if it cannot use
the trace or write its files. *status*, *set* and *trace* give 1 if they cannot
find or use the process that was named.

# EXAMPLES

```
hywait doctor
hywait run --report -- clpeak
hywait run --policy power --queue index:0=latency -- ./server
hywait status --watch
hywait set server native
```

# SEE ALSO

*hywait-policy*(7), *hywait*(7)

The manual and the examples are in _share/doc/hywait_, under the same prefix.
