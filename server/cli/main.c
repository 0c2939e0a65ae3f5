#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/cli/help.h"
#include "server/support/output_file.h"
#include "server/support/spelling.h"

/* Each is a file in commands/. */
extern const cli_command ps_command, stack_command, run_command, collect_command, top_command,
    report_command, annotate_command, coverage_command, heap_command, export_command, merge_command,
    diff_command, validate_command, serve_command;

static const cli_command *const commands[] = {
    &ps_command,     &run_command,      &collect_command,  &top_command,   &stack_command,
    &report_command, &annotate_command, &coverage_command, &heap_command,  &export_command,
    &merge_command,  &diff_command,     &validate_command, &serve_command, NULL};

static void print_version(const cli_command *const *unused)
{
    (void)unused;
    puts("blockpipe " BLOCKPIPE_VERSION);
}

static const struct {
    const char *flag;
    void (*print)(const cli_command *const *commands);
} documents[] = {{"--version", print_version},
                 {"--manual-page", manual_print_page},
                 {"--bash-completion", manual_print_bash_completion},
                 {"--fish-completion", manual_print_fish_completion}};

static void exit_out_of_memory(void)
{
    fputs("blockpipe: out of memory\n", stderr);
    output_file_remove_unfinished();
    exit(CLI_FAILURE);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_help(char **arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (is_help(*arguments))
            return true;
    return false;
}

static int reject_unknown(const char *name)
{
    /* What perf and dotnet-trace call them. */
    static const char *const synonyms[][2] = {
        {"record", "collect"}, {"convert", "export"}, {"list", "ps"}};
    spelling search = {.typed = name};
    spelling_consider(&search, "help");
    spelling_consider(&search, "--help");
    spelling_consider(&search, "--version");
    for (const cli_command *const *command = commands; *command; command++)
        spelling_consider(&search, (*command)->name);
    for (size_t index = 0; index < BP_COUNT_OF(synonyms); index++)
        if (strcmp(name, synonyms[index][0]) == 0)
            search.best = synonyms[index][1];
    if (search.best)
        cli_fail("unknown command '%s'; did you mean '%s'?", name, search.best);
    else
        cli_fail("unknown command '%s' (see 'blockpipe --help')", name);
    return CLI_WRONG_USAGE;
}

static int run_named(const char *name, char **arguments, bool help)
{
    for (const cli_command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return cli_run(*command, arguments, help ? help_print_command : NULL);
    return reject_unknown(name);
}

static int dispatch(char **arguments)
{
    const char *first = arguments[0];
    if (!first) {
        help_print_overview(commands);
        return CLI_WRONG_USAGE;
    }
    for (size_t index = 0; index < BP_COUNT_OF(documents); index++) {
        if (strcmp(first, documents[index].flag) == 0) {
            documents[index].print(commands);
            return CLI_SUCCESS;
        }
    }
    if (!is_help(first) && strcmp(first, "help") != 0)
        return run_named(first, arguments + 1, asks_for_help(arguments + 1));
    if (arguments[1])
        return run_named(arguments[1], arguments + 2, true);
    help_print_overview(commands);
    return CLI_SUCCESS;
}

/* A file of ours must not take a closed stream's number. The stand-in fails every use too. */
static void occupy_closed_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argument_count, char **arguments)
{
    occupy_closed_streams();
    bp_memory_on_exhaustion(exit_out_of_memory);
    return cli_flush_output(dispatch(arguments + (argument_count > 0)));
}
