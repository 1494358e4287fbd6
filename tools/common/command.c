#include "tools/common/command.h"

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <stdlib.h>

int command_main(const char *name, int (*run)(int argc, char **argv), int argc, char **argv)
{
    argv[0] = program_invocation_name = (char *)name;
    argp_program_version = "hywait " HYWAIT_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        error(EXIT_FAILURE, errno, "cannot write the output");
    return status;
}
