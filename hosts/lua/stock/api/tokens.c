#include "stock/api/tokens.h"

#include <string.h>

static int peek(const bplua_lexer *lexer, size_t distance)
{
    return distance < (size_t)(lexer->end - lexer->next) ? (uint8_t)lexer->next[distance] : -1;
}

static bool is_newline(int byte)
{
    return byte == '\n' || byte == '\r';
}

static bool is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_in_word(int byte)
{
    return is_digit(byte) || byte == '_' || byte >= 0x80 ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* Both \r\n and \n\r end one line. */
static void step(bplua_lexer *lexer)
{
    int byte = peek(lexer, 0);
    lexer->next += byte >= 0;
    if (!is_newline(byte))
        return;
    lexer->line++;
    lexer->next += is_newline(peek(lexer, 0)) && peek(lexer, 0) != byte;
}

/* The size of a bracket such as [==[ or ]==], or 0. */
static size_t long_bracket(const bplua_lexer *lexer, int bracket)
{
    size_t size = 1;
    if (peek(lexer, 0) != bracket)
        return 0;
    while (peek(lexer, size) == '=')
        size++;
    return peek(lexer, size) == bracket ? size + 1 : 0;
}

static bool skip_long_string(bplua_lexer *lexer)
{
    size_t size = long_bracket(lexer, '[');
    if (size == 0)
        return false;
    lexer->next += size;
    while (lexer->next < lexer->end && long_bracket(lexer, ']') != size)
        step(lexer);
    lexer->next += long_bracket(lexer, ']');
    return true;
}

static void skip_line(bplua_lexer *lexer)
{
    while (lexer->next < lexer->end && !is_newline(*lexer->next))
        lexer->next++;
}

static void skip_blanks(bplua_lexer *lexer)
{
    for (;;) {
        if (peek(lexer, 0) >= 0 && peek(lexer, 0) <= ' ') {
            step(lexer);
        } else if (peek(lexer, 0) == '-' && peek(lexer, 1) == '-') {
            lexer->next += 2;
            if (!skip_long_string(lexer))
                skip_line(lexer);
        } else {
            return;
        }
    }
}

static void read_quoted(bplua_lexer *lexer, bplua_token *token)
{
    char quote = *lexer->next++;
    token->text = lexer->next;
    while (lexer->next < lexer->end && *lexer->next != quote) {
        lexer->next += *lexer->next == '\\';
        step(lexer);
    }
    token->size = (size_t)(lexer->next - token->text);
    step(lexer);
}

bool bplua_token_is(const bplua_token *token, const char *word)
{
    return (token->kind == BPLUA_TOKEN_NAME || token->kind == BPLUA_TOKEN_KEYWORD) &&
           token->text[0] == word[0] && strlen(word) == token->size &&
           memcmp(token->text, word, token->size) == 0;
}

static void read_word(bplua_lexer *lexer, bplua_token *token)
{
    static const char *const keywords[] = {"and",      "do",     "else", "elseif", "end",  "for",
                                           "function", "if",     "in",   "local",  "not",  "or",
                                           "repeat",   "return", "then", "until",  "while"};
    bool is_number = is_digit(peek(lexer, 0));
    while (is_in_word(peek(lexer, 0)) || (is_number && peek(lexer, 0) == '.'))
        lexer->next++;
    token->size = (size_t)(lexer->next - token->text);
    token->kind = is_number ? BPLUA_TOKEN_NUMBER : BPLUA_TOKEN_NAME;
    for (size_t index = 0; index < sizeof keywords / sizeof *keywords; index++) {
        if (bplua_token_is(token, keywords[index]))
            token->kind = BPLUA_TOKEN_KEYWORD;
    }
}

/* An operator of several characters must not be taken for an assignment, a field or a method. */
static void read_punctuation(bplua_lexer *lexer, bplua_token *token)
{
    int first = peek(lexer, 0);
    bool is_doubled = (first == '.' || first == ':') && peek(lexer, 1) == first;
    bool is_comparison = strchr("=~<>", first) && peek(lexer, 1) == '=';
    token->size = is_doubled || is_comparison ? 2 + (is_doubled && peek(lexer, 2) == '.') : 1;
    token->kind = token->size > 1 ? BPLUA_TOKEN_OPERATOR : first;
    lexer->next += token->size;
}

bplua_token bplua_next_token(bplua_lexer *lexer)
{
    skip_blanks(lexer);
    bplua_token token = {BPLUA_TOKEN_STRING, lexer->next, 0, lexer->line};
    int first = peek(lexer, 0);
    if (first < 0)
        token.kind = BPLUA_TOKEN_NONE;
    else if (first == '"' || first == '\'')
        read_quoted(lexer, &token);
    else if (is_in_word(first))
        read_word(lexer, &token);
    else if (!skip_long_string(lexer))
        read_punctuation(lexer, &token);
    return token;
}
