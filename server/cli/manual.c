/* The manual page and the shell completions. */
#include <stdio.h>

#include "server/cli/help.h"

static void describe_each(const cli_command *const *commands,
                          void (*describe)(const cli_parser *parser))
{
    char *no_arguments[] = {NULL};
    for (; *commands; commands++)
        cli_run(*commands, no_arguments, describe);
}

static void print_roff(const char *text)
{
    for (bool line_start = true; *text; line_start = *text++ == '\n') {
        if (line_start && (*text == '.' || *text == '\''))
            fputs("\\&", stdout);
        if (*text == '\\' || *text == '-' || *text == '\'')
            fputs(*text == '\\' ? "\\e" : *text == '-' ? "\\-" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_page_section(const cli_parser *parser)
{
    const cli_command *command = parser->command;
    printf(".SS %s\n\\fBblockpipe %s\\fR ", command->name, command->name);
    print_roff(command->usage);
    puts(".PP");
    print_roff(command->description);
    for (size_t index = 0; index < parser->options.count; index++) {
        puts(".TP\n.B");
        print_roff(help_option_text(&parser->options.items[index]).text);
        print_roff(parser->options.items[index].help);
    }
    puts(".PP\n.RS\n.EX");
    print_roff(command->examples);
    puts(".EE\n.RE");
}

void manual_print_page(const cli_command *const *commands)
{
    puts(".TH BLOCKPIPE 1 \"\" \"Blockpipe " BLOCKPIPE_VERSION "\"\n"
         ".SH NAME\n"
         "blockpipe \\- see where a running program's time goes, and exactly what ran\n"
         ".SH SYNOPSIS\n"
         ".B blockpipe\n"
         ".I COMMAND\n"
         ".RI [ OPTION ]...\n"
         ".SH DESCRIPTION\n"
         "Attaches to .NET processes and to interpreters that embed the Blockpipe provider,\n"
         "records their stacks and block counts, and reads, compares and exports the traces.\n"
         "Results go to standard output, and progress to standard error.\n"
         ".SH COMMANDS");
    describe_each(commands, print_page_section);
    puts(".SH EXIT STATUS\n"
         "0 for success, a cut trace that was salvaged included; 1 for a failure; 2 for wrong\n"
         "usage; 3 when a check found something. A launched command's status is passed on.");
}

static void print_choices(const cli_option *option)
{
    for (const char *const *choice = option->choices; *choice; choice++)
        printf("%s%s", choice == option->choices ? "" : " ", *choice);
}

static void print_bash_cases(const cli_parser *parser)
{
    const char *name = parser->command->name;
    for (size_t index = 0; index < parser->options.count; index++) {
        const cli_option *option = &parser->options.items[index];
        if (!option->choices)
            continue;
        printf("    \"%s --%s \"*) words='", name, option->name);
        print_choices(option);
        puts("' ;;");
    }
    printf("    \"%s \"*\" -\"*) words='--help", name);
    for (size_t index = 0; index < parser->options.count; index++)
        printf(" --%s", parser->options.items[index].name);
    puts("' ;;");
}

void manual_print_bash_completion(const cli_command *const *commands)
{
    puts("_blockpipe() {\n"
         "    local words= current=${COMP_WORDS[COMP_CWORD]}\n"
         "    case \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $current\" in");
    describe_each(commands, print_bash_cases);
    fputs("    esac\n    [ \"$COMP_CWORD\" -gt 1 ] || words='help", stdout);
    for (; *commands; commands++)
        printf(" %s", (*commands)->name);
    puts("'\n"
         "    COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n"
         "}\n"
         "complete -o default -F _blockpipe blockpipe");
}

static void print_fish_description(const char *text)
{
    fputs(" -d '", stdout);
    for (; *text; text++)
        printf("%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    puts("'");
}

static void print_fish_lines(const cli_parser *parser)
{
    const char *name = parser->command->name;
    printf("complete -c blockpipe -f -n __fish_use_subcommand -a %s", name);
    print_fish_description(parser->command->summary);
    for (size_t index = 0; index < parser->options.count; index++) {
        const cli_option *option = &parser->options.items[index];
        printf("complete -c blockpipe -n '__fish_seen_subcommand_from %s' -l %s%s", name,
               option->name, option->flag ? "" : " -r");
        if (option->letter)
            printf(" -s %c", option->letter);
        if (option->choices) {
            fputs(" -f -a '", stdout);
            print_choices(option);
            putchar('\'');
        }
        print_fish_description(option->help);
    }
}

void manual_print_fish_completion(const cli_command *const *commands)
{
    describe_each(commands, print_fish_lines);
}
