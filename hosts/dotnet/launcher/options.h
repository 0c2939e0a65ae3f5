/* The options and variables that both launchers take. They live as long as the process. */
#ifndef HOSTS_DOTNET_LAUNCHER_OPTIONS_H
#define HOSTS_DOTNET_LAUNCHER_OPTIONS_H

#include "base/error.h"
#include "hosts/dotnet/common/counted_assembly.h"

typedef struct {
    bp_counts counts;
    bool only_covers; /* the mode is "covered", which has the probes of blocks */
    bool atomic;      /* for Mono, whose threads share their counters */
    bool shared;      /* for .NET, whose threads otherwise do not */
    word_list filters;
    word_list extra_assemblies;
} launch_options;

/* Starts from the variables, but for BLOCKPIPE_FILTER. */
int options_init(launch_options *options, bp_error *error);

/* Gives 1 if the option is one of these, and 0 if it is not. */
int options_read(launch_options *options, const char *option, bp_error *error);

/* Takes BLOCKPIPE_FILTER, if no option gave a filter. */
void options_finish(launch_options *options);

/* Gives the most that a session may count. Call it before the provider is created. */
bp_counts options_offer_counts(const launch_options *options);

/* What follows the prefix, or NULL. */
const char *option_value(const char *option, const char *prefix);

/* Appends a copy of the word, or of each piece of the text that is not empty. */
void words_add(word_list *list, const char *word);
void words_split(word_list *list, const char *text, const char *separator);
void words_fini(word_list *list);

#endif
