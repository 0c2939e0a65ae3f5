/* What is fixed at launch, from the environment and the command line. */
#ifndef HOSTS_MONO_SETTINGS_H
#define HOSTS_MONO_SETTINGS_H

#include "hosts/dotnet/launcher/options.h"

typedef struct {
    launch_options options;
    bool no_samples;
    bool wants_help;
    bool added_debug;         /* Mono gets --debug for our sake, and the user did not ask for it */
    const char *program;      /* NULL if the command line names none */
    word_list mono_arguments; /* a NULL follows the last */
} launch_settings;

extern const char settings_help[];

/* Takes our options out of Mono's command line. The settings live as long as the process. */
int settings_read(int argument_count, char **arguments, launch_settings *settings, bp_error *error);

#endif
