#include "server/cli/command.h"

#include <stdio.h>
#include <strings.h>

#include "server/support/format.h"
#include "server/support/spelling.h"
#include "server/support/units.h"

void cli_add(cli_parser *parser, cli_option option)
{
    *bp_array_push(&parser->options) = option;
}

void cli_wrong_usage(const cli_parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_arguments(format, arguments);
    va_end(arguments);
    cli_fail("%s (see 'blockpipe %s --help')", text, parser->command->name);
    cli_give_up(CLI_WRONG_USAGE);
}

static int read_choice(const cli_parser *parser, const cli_option *option, const char *value)
{
    for (int index = 0; option->choices[index]; index++)
        if (strcasecmp(option->choices[index], value) == 0)
            return index;
    bp_buffer list = {0};
    for (const char *const *choice = option->choices; *choice; choice++)
        bp_buffer_printf(&list, "%s%s", list.size > 0 ? ", " : "", *choice);
    cli_wrong_usage(parser, "--%s takes one of %s, not '%s'", option->name, bp_buffer_text(&list),
                    value);
}

static void check_limits(const cli_parser *parser, const cli_option *option, double value,
                         units_text (*show)(uint64_t))
{
    if (value < (double)option->least)
        cli_wrong_usage(parser, "--%s must be at least %s", option->name, show(option->least).text);
    if (option->most > 0 && value > (double)option->most)
        cli_wrong_usage(parser, "--%s must be at most %s", option->name, show(option->most).text);
}

static void store_number(const cli_parser *parser, const cli_option *option, const char *value)
{
    uint64_t *count = option->counts ? bp_array_push(option->counts) : option->count;
    if (count && units_parse_count(value, count))
        check_limits(parser, option, (double)*count, units_count);
    else if (option->duration_ns && units_parse_duration(value, option->duration_ns))
        check_limits(parser, option, (double)*option->duration_ns, units_duration);
    else if (option->size_bytes && units_parse_size(value, option->size_bytes))
        check_limits(parser, option, (double)*option->size_bytes, units_size);
    else if (option->decimal && units_parse_decimal(value, option->decimal))
        check_limits(parser, option, *option->decimal, units_count);
    else
        cli_wrong_usage(parser, "--%s takes %s, not '%s'", option->name,
                        count                 ? "a whole number"
                        : option->duration_ns ? "a time such as 10s, 500ms, 2m or 00:00:10"
                        : option->size_bytes  ? "a size such as 500K or 100MB"
                                              : "a number such as 2.5",
                        value);
}

static void store(const cli_parser *parser, const cli_option *option, const char *value)
{
    if (option->choice)
        *option->choice = read_choice(parser, option, value);
    else if (!option->text && !option->texts)
        store_number(parser, option, value);
    else if (!*value)
        cli_wrong_usage(parser, "--%s cannot be empty", option->name);
    else
        *(option->text ? option->text : bp_array_push(option->texts)) = value;
}

_Noreturn static void reject_unknown(const cli_parser *parser, const char *argument)
{
    char *typed = bp_copy_string(NULL, argument);
    typed[strcspn(typed, "=")] = 0;
    spelling search = {.typed = typed + strspn(typed, "-")};
    spelling_consider(&search, "help");
    for (size_t index = 0; index < parser->options.count; index++)
        spelling_consider(&search, parser->options.items[index].name);
    if (strcmp(typed, "--process-id") == 0 && parser->command->launches)
        search.best = "pid"; /* as dotnet-trace calls it */
    if (search.best)
        cli_wrong_usage(parser, "unknown option %s; did you mean --%s?", typed, search.best);
    cli_wrong_usage(parser, "unknown option %s", typed);
}

static bool is_named(const cli_option *option, const char *name, size_t length)
{
    return strlen(option->name) == length && strncmp(option->name, name, length) == 0;
}

/* Finds the option of --name, --name=value, -n, -n=value or -nvalue, and a value joined to it. */
static const cli_option *find_option(const cli_parser *parser, const char *argument,
                                     const char **value)
{
    bool is_long = argument[1] == '-';
    const char *name = argument + 1 + is_long;
    size_t length = strcspn(name, "=");
    const cli_option *found = NULL;
    for (size_t index = 0; index < parser->options.count; index++) {
        const cli_option *option = &parser->options.items[index];
        if (!is_long && is_named(option, name, length))
            return NULL; /* -output is a slip, not -o utput */
        if (is_long ? is_named(option, name, length) : option->letter == *name)
            found = option;
    }
    const char *rest = name + (is_long ? length : 1);
    *value = *rest ? rest + (*rest == '=') : NULL;
    return found;
}

static void read_option(const cli_parser *parser, char ***next)
{
    const char *argument = *(*next)++;
    const char *value = NULL;
    const cli_option *option = find_option(parser, argument, &value);
    if (!option)
        reject_unknown(parser, argument);
    if (option->flag && value)
        cli_wrong_usage(parser, "--%s takes no value", option->name);
    else if (option->flag)
        *option->flag = true;
    else if (!value && (!**next || strncmp(**next, "--", 2) == 0))
        cli_wrong_usage(parser, "--%s needs a value", option->name);
    else
        store(parser, option, value ? value : *(*next)++);
}

static void read_after_dashes(cli_parser *parser, char **rest)
{
    if (parser->command->launches && !*rest)
        cli_wrong_usage(parser, "a command must follow --");
    if (parser->command->launches)
        parser->launch = rest;
    while (*rest && !parser->launch)
        *bp_array_push(&parser->operands) = *rest++;
}

static void reject_operand(const cli_parser *parser, const char *operand)
{
    uint64_t pid = 0;
    const char *advice = "";
    if (parser->command->launches)
        advice = units_parse_count(operand, &pid) ? "; a process id goes after -p"
                                                  : "; a command to start goes after --";
    cli_wrong_usage(parser, "unexpected argument '%s'%s", operand, advice);
}

/* Stops at an operand too many, since the options after it may be another program's. */
static void read_arguments(cli_parser *parser, size_t most_operands)
{
    char **next = parser->arguments;
    while (*next && strcmp(*next, "--") != 0 && parser->operands.count <= most_operands) {
        if ((*next)[0] == '-' && (*next)[1])
            read_option(parser, &next);
        else
            *bp_array_push(&parser->operands) = *next++;
    }
    if (*next && parser->operands.count <= most_operands)
        read_after_dashes(parser, next + 1);
}

bool cli_parse(cli_parser *parser, size_t least_operands, size_t most_operands)
{
    if (parser->describe) {
        parser->describe(parser);
        return false;
    }
    read_arguments(parser, most_operands);
    for (size_t index = 0; index < parser->options.count; index++) {
        const cli_option *option = &parser->options.items[index];
        if (option->texts)
            *bp_array_push(&parser->owned) = (void *)option->texts->items;
        if (option->counts)
            *bp_array_push(&parser->owned) = option->counts->items;
    }
    if (parser->operands.count < least_operands)
        cli_wrong_usage(parser, "usage: blockpipe %s %s", parser->command->name,
                        parser->command->usage);
    if (parser->operands.count > most_operands)
        reject_operand(parser, parser->operands.items[most_operands]);
    return true;
}

int cli_run(const cli_command *command, char **arguments,
            void (*describe)(const cli_parser *parser))
{
    cli_parser parser = {.command = command, .arguments = arguments, .describe = describe};
    int status = command->run(&parser);
    for (size_t index = 0; index < parser.owned.count; index++)
        bp_free(NULL, parser.owned.items[index]);
    bp_array_fini(&parser.owned);
    bp_array_fini(&parser.options);
    bp_array_fini(&parser.operands);
    return status;
}
