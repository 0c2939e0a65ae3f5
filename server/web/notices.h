/* What the page must say for a profile's figures to be read rightly. */
#ifndef SERVER_WEB_NOTICES_H
#define SERVER_WEB_NOTICES_H

#include "server/web/question.h"

/* Writes "notices", a list of sentences. `base` may be NULL. */
void web_put_notices(json_writer *json, const profile *source, const profile *base);

#endif
