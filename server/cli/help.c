#include "server/cli/help.h"

#include <stdio.h>

enum { HELP_COLUMN = 28, PAGE_WIDTH = 80 };

void help_print_overview(const cli_command *const *commands)
{
    puts("Blockpipe shows where a running program's time goes, and exactly what ran.\n\n"
         "Usage: blockpipe COMMAND [OPTION]...\n\nCommands:");
    for (; *commands; commands++)
        printf("  %-10s %s\n", (*commands)->name, (*commands)->summary);
    puts("\nExample:\n"
         "  blockpipe collect -o app.nettrace -- blockpipe-lua app.lua\n"
         "  blockpipe report app.nettrace\n\n"
         "'blockpipe COMMAND --help' describes a command, and 'blockpipe --version' gives\n"
         "the version.");
}

units_text help_option_text(const cli_option *option)
{
    return units_format(
        "%s--%s%s%s", option->letter ? units_format("-%c, ", option->letter).text : "",
        option->name, option->value_name ? " " : "", option->value_name ? option->value_name : "");
}

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += printf("%*s%.*s", gap, "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    putchar('\n');
}

static void print_option(const cli_option *option)
{
    int column = printf("  %s%s", option->letter ? "" : "    ", help_option_text(option).text);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    print_wrapped(option->help, column);
}

void help_print_command(const cli_parser *parser)
{
    const cli_command *command = parser->command;
    printf("Usage: blockpipe %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
           command->description);
    for (size_t index = 0; index < parser->options.count; index++)
        print_option(&parser->options.items[index]);
    print_option(&(cli_option){.name = "help", .letter = 'h', .help = "show this text"});
    puts("\nExamples:");
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}
