#include "server/cli/command.h"

#include <stdio.h>
#include <strings.h>

#include "base/buffer.h"
#include "server/cli/messages.h"
#include "server/support/spelling.h"
#include "server/support/units.h"

void cli_add(cli_parser *parser, cli_option option)
{
    *bp_array_push(&parser->options) = option;
}

int cli_wrong_usage(const cli_parser *parser, const char *format, ...)
{
    bp_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    bp_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    cli_fail("%s (see 'blockpipe %s --help')", bp_buffer_text(&text), parser->command->name);
    bp_buffer_fini(&text);
    return CLI_WRONG_USAGE;
}

static int store_choice(const cli_parser *parser, const cli_option *option, const char *value)
{
    for (int index = 0; option->choices[index]; index++) {
        if (strcasecmp(option->choices[index], value) == 0) {
            *option->choice = index;
            return CLI_SUCCESS;
        }
    }
    bp_buffer list = {0};
    for (const char *const *choice = option->choices; *choice; choice++)
        bp_buffer_printf(&list, "%s%s", list.size > 0 ? ", " : "", *choice);
    cli_wrong_usage(parser, "--%s takes one of %s, not '%s'", option->name, bp_buffer_text(&list),
                    value);
    bp_buffer_fini(&list);
    return CLI_WRONG_USAGE;
}

static int check_limits(const cli_parser *parser, const cli_option *option, double value,
                        units_text (*show)(uint64_t))
{
    if (value < (double)option->least)
        return cli_wrong_usage(parser, "--%s must be at least %s", option->name,
                               show(option->least).text);
    if (option->most > 0 && value > (double)option->most)
        return cli_wrong_usage(parser, "--%s must be at most %s", option->name,
                               show(option->most).text);
    return CLI_SUCCESS;
}

static int store_number(const cli_parser *parser, const cli_option *option, const char *value)
{
    const char *expected = "a number such as 2.5";
    if (option->count) {
        if (units_parse_count(value, option->count))
            return check_limits(parser, option, (double)*option->count, units_count);
        expected = "a whole number";
    } else if (option->duration_ns) {
        if (units_parse_duration(value, option->duration_ns))
            return check_limits(parser, option, (double)*option->duration_ns, units_duration);
        expected = "a time such as 10s, 500ms, 2m or 00:00:10";
    } else if (option->size_bytes) {
        if (units_parse_size(value, option->size_bytes))
            return check_limits(parser, option, (double)*option->size_bytes, units_size);
        expected = "a size such as 500K or 100MB";
    } else if (units_parse_decimal(value, option->decimal)) {
        return check_limits(parser, option, *option->decimal, units_count);
    }
    return cli_wrong_usage(parser, "--%s takes %s, not '%s'", option->name, expected, value);
}

static int store(const cli_parser *parser, const cli_option *option, const char *value)
{
    if (option->choice)
        return store_choice(parser, option, value);
    if (option->counts) {
        cli_option single = *option;
        single.count = bp_array_push(option->counts);
        return store_number(parser, &single, value);
    }
    if (!option->text && !option->texts)
        return store_number(parser, option, value);
    if (!*value)
        return cli_wrong_usage(parser, "--%s cannot be empty", option->name);
    *(option->text ? option->text : bp_array_push(option->texts)) = value;
    return CLI_SUCCESS;
}

static int reject_unknown(const cli_parser *parser, const char *argument)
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
    else
        cli_wrong_usage(parser, "unknown option %s", typed);
    bp_free(NULL, typed);
    return CLI_WRONG_USAGE;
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

static int read_option(const cli_parser *parser, char ***next)
{
    const char *argument = *(*next)++;
    const char *value = NULL;
    const cli_option *option = find_option(parser, argument, &value);
    if (!option)
        return reject_unknown(parser, argument);
    if (option->flag) {
        *option->flag = true;
        return value ? cli_wrong_usage(parser, "--%s takes no value", option->name) : CLI_SUCCESS;
    }
    if (!value && (!**next || strncmp(**next, "--", 2) == 0))
        return cli_wrong_usage(parser, "--%s needs a value", option->name);
    return store(parser, option, value ? value : *(*next)++);
}

static int read_after_dashes(cli_parser *parser, char **rest)
{
    if (parser->command->launches) {
        parser->launch = rest;
        return *rest ? CLI_SUCCESS : cli_wrong_usage(parser, "a command must follow --");
    }
    while (*rest)
        *bp_array_push(&parser->operands) = *rest++;
    return CLI_SUCCESS;
}

static int reject_operand(const cli_parser *parser, const char *operand)
{
    uint64_t pid = 0;
    const char *advice = "";
    if (parser->command->launches)
        advice = units_parse_count(operand, &pid) ? "; a process id goes after -p"
                                                  : "; a command to start goes after --";
    return cli_wrong_usage(parser, "unexpected argument '%s'%s", operand, advice);
}

/* Stops at an operand too many, since the options after it may be another program's. */
static int read_arguments(cli_parser *parser, size_t most_operands)
{
    int status = CLI_SUCCESS;
    for (char **next = parser->arguments; *next && status == CLI_SUCCESS;) {
        if (parser->operands.count > most_operands)
            break;
        if (strcmp(*next, "--") == 0)
            return read_after_dashes(parser, next + 1);
        if ((*next)[0] == '-' && (*next)[1])
            status = read_option(parser, &next);
        else
            *bp_array_push(&parser->operands) = *next++;
    }
    return status;
}

static int check_operands(const cli_parser *parser, size_t least, size_t most)
{
    if (parser->operands.count < least)
        return cli_wrong_usage(parser, "usage: blockpipe %s %s", parser->command->name,
                               parser->command->usage);
    if (parser->operands.count > most)
        return reject_operand(parser, parser->operands.items[most]);
    return CLI_SUCCESS;
}

bool cli_parse(cli_parser *parser, size_t least_operands, size_t most_operands)
{
    if (parser->describe) {
        parser->describe(parser);
        return false;
    }
    parser->status = read_arguments(parser, most_operands);
    for (size_t index = 0; index < parser->options.count; index++) {
        const cli_option *option = &parser->options.items[index];
        if (option->texts)
            *bp_array_push(&parser->owned) = (void *)option->texts->items;
        if (option->counts)
            *bp_array_push(&parser->owned) = option->counts->items;
    }
    if (parser->status == CLI_SUCCESS)
        parser->status = check_operands(parser, least_operands, most_operands);
    return parser->status == CLI_SUCCESS;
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
