#include "hosts/mono/settings.h"

#include <errno.h>

const char settings_help[] =
    "Usage: blockpipe-mono [OPTION]... PROGRAM [ARGUMENT]...\n"
    "\n"
    "Runs a .NET program on Mono's interpreter, where `blockpipe` can attach to it.\n"
    "\n"
    "  --counts=MODE   none, calls, blocks (the default) or covered; or set BLOCKPIPE_COUNTS\n"
    "  --filter=GLOB   count only methods or assemblies that match; may be repeated\n"
    "  --probe=FILE    also count an assembly that the program loads by its path\n"
    "  --atomic        count exactly across threads, at a much higher cost\n"
    "  --no-samples    leave out the hooks that stack samples need\n"
    "\n"
    "Every other option is Mono's:\n";

/* Gives 1 if the option is ours, and 0 if it is Mono's. */
static int read_own_option(const char *option, launch_settings *settings, bp_error *error)
{
    if (strcmp(option, "--no-samples") != 0)
        return options_read(&settings->options, option, error);
    settings->no_samples = true;
    return 1;
}

static bool takes_next_word(const char *option)
{
    static const char *const options[] = {"--break", "--compile",  "--config",
                                          "--graph", "--ncompile", "--statfile"};
    for (size_t i = 0; i < BP_COUNT_OF(options); i++) {
        if (strcmp(option, options[i]) == 0)
            return true;
    }
    return false;
}

/* Gives the index of the first word after the options. */
static int read_options(int count, char **arguments, launch_settings *settings, bp_error *error)
{
    bool names_interpreter = false;
    bool names_debug = false;
    int next = 1;
    while (next < count && arguments[next][0] == '-') {
        const char *option = arguments[next++];
        int result = read_own_option(option, settings, error);
        if (result < 0)
            return result;
        if (result == 0)
            words_add(&settings->mono_arguments, option);
        if (takes_next_word(option) && next < count)
            words_add(&settings->mono_arguments, arguments[next++]);
        names_interpreter |= option_value(option, "--interp") != NULL;
        names_debug |= strcmp(option, "--debug") == 0 || option_value(option, "--debug=");
        settings->wants_help |= strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0;
    }
    if (!names_interpreter && next < count)
        words_add(&settings->mono_arguments, "--interpreter");
    settings->added_debug =
        !names_debug && next < count && settings->options.counts == BP_COUNTS_BLOCKS;
    if (settings->added_debug)
        words_add(&settings->mono_arguments, "--debug");
    return next;
}

int settings_read(int argument_count, char **arguments, launch_settings *settings, bp_error *error)
{
    *settings = (launch_settings){0};
    if (options_init(&settings->options, error) < 0)
        return -EINVAL;
    words_add(&settings->mono_arguments, arguments[0]);
    /* Without a version, Mono opens the program's own file before we can offer the probed copy. */
    words_add(&settings->mono_arguments, "--runtime=v4.0.30319");
    int next = read_options(argument_count, arguments, settings, error);
    if (next < 0)
        return next;
    if (settings->options.shared)
        return bp_fail(error, -EINVAL,
                       "--shared is for blockpipe-dotnet; here threads share counters already");
    options_finish(&settings->options);
    settings->program = next < argument_count ? arguments[next] : NULL;
    while (next < argument_count)
        words_add(&settings->mono_arguments, arguments[next++]);
    bp_array_push(&settings->mono_arguments);
    settings->mono_arguments.count--;
    return 0;
}
