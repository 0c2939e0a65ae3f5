/* What a request asks about a recording, as page/address.js names it. */
#ifndef SERVER_WEB_QUESTION_H
#define SERVER_WEB_QUESTION_H

#include "server/profile/profile.h"
#include "server/profile/selection.h"
#include "server/web/call.h"

/* It owns its texts, which are NULL where the request had none. */
typedef struct {
    profile_selection selection;
    uint64_t base; /* the recording to compare with, or 0 */
    uint64_t base_from_ns, base_until_ns;
    uint64_t inverted;
    uint64_t pixels;   /* the width of a flame graph that needs only the boxes that show; or 0 */
    char *name, *path; /* these four are of the chosen function */
    uint64_t hash, line;
    uint64_t source_only; /* without its callers and callees */
    char *type;           /* in a heap */
} web_question;

/* False after failing the call. Finish the question either way. */
bool web_question_read(web_question *question, web_call *call);
void web_question_fini(web_question *question);

/* The chosen process, thread and task, over the whole of their time. */
profile_selection web_whole_selection(const web_question *question);

/* Appends a text that only equal selections share. */
void web_put_selection_key(bp_buffer *key, const profile_selection *selection);

/* Empties the stacks that are folded away, so that every panel leaves out the same, and drops
 * counts that are not the selected thread's own. */
void web_narrow_profile(profile *source);

bool web_is_in_chosen_file(const web_question *question, const profile *source,
                           const profile_function *function);
bool web_is_chosen(const web_question *question, const profile *source,
                   const profile_function *function);

/* Writes the members by which the page asks for a function. */
void web_put_function_name(json_writer *json, const profile *source,
                           const profile_function *function);

#endif
