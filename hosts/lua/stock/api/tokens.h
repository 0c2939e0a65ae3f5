/* Cuts the source of any Lua into tokens, as far as finding its functions needs. It takes any
 * bytes. */
#ifndef HOSTS_LUA_STOCK_API_TOKENS_H
#define HOSTS_LUA_STOCK_API_TOKENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A kind is one of these, or a punctuation character. */
enum {
    BPLUA_TOKEN_NONE = 0, /* the end of the text */
    BPLUA_TOKEN_NAME = 256,
    BPLUA_TOKEN_KEYWORD,
    BPLUA_TOKEN_NUMBER,
    BPLUA_TOKEN_STRING, /* its text is without the quotes */
    BPLUA_TOKEN_OPERATOR
};

typedef struct {
    int kind;
    const char *text;
    size_t size;
    uint32_t line;
} bplua_token;

/* Start at line 1. */
typedef struct {
    const char *next;
    const char *end;
    uint32_t line;
} bplua_lexer;

bplua_token bplua_next_token(bplua_lexer *lexer);
bool bplua_token_is(const bplua_token *token, const char *word);

#endif
