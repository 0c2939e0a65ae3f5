/* The routes, by the file that holds them. Each answers its call, at once or later. */
#ifndef SERVER_WEB_ROUTES_H
#define SERVER_WEB_ROUTES_H

#include "server/web/job.h"

typedef void web_recording_route(web_call *call, web_recording *recording);

/* assets.c */
web_route web_get_page, web_get_asset, web_offer_page;

/* overview.c */
web_route web_get_processes, web_get_state;

/* attach.c */
web_route web_post_attach;
web_recording_route web_post_stop, web_post_discard, web_post_restore;
void web_on_arrival(void *server, const live_peer *peer);

/* Attaches to what the parameters pid, name or peer say, with the `interval` and `counts` that
 * they give. Gives a recording that only a duration of 0 lets be listed, or NULL after failing the
 * call. */
web_recording *web_attach(web_call *call, bool counts, bool memory, uint64_t duration_ns);

/* Answers with the recording's id. */
void web_respond_listed(web_call *call, web_recording *recording);

/* upload.c */
web_route web_post_trace;

/* view.c, detail.c, heap_view.c, download.c */
web_recording_route web_get_view, web_get_function, web_get_heap, web_get_download;
web_job *web_export_job(web_call *call, web_recording *recording, const export_format *format);

/* Writes the object about the job's chosen function. False if the profile lacks that. */
bool web_put_detail(json_writer *json, const char *key, const web_job *job, web_watch *watch);

/* scrape.c */
web_route web_get_samples, web_get_executions, web_get_memory;

#endif
