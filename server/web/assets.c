/* The page's files, from the binary. Their paths mirror the source tree, so that the imports
 * between them hold in both. */
#include "server/export/flame_tree.h"
#include "server/web/routes.h"

#define PAGE_HEADERS                                                                               \
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "              \
    "frame-ancestors 'none'\r\nReferrer-Policy: no-referrer\r\n"

#define TYPE_css "text/css; charset=utf-8"
#define TYPE_html "text/html; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

/* part.cmake lists the folder, as PAGE_FILE(SYMBOL, NAME, TYPE). */
#define PAGE_FILE(symbol, name, type) extern const char(symbol)[];
#include "web_page_files.inc"
#undef PAGE_FILE
#define PAGE_FILE(symbol, name, type) {"/assets/web/page/" name, type, symbol},

static const struct {
    const char *path, *type, *text;
} assets[] = {
    {"/assets/export/flamegraph.css", TYPE_css, flamegraph_css},
    {"/assets/export/flamegraph.js", TYPE_js, flamegraph_js},
#include "web_page_files.inc"
};

extern const char web_page_index_html[];

static void send_text(web_call *call, int status, const char *type, const char *text)
{
    const char *headers =
        status == 401 ? "WWW-Authenticate: Bearer\r\n" PAGE_HEADERS : PAGE_HEADERS;
    web_respond(call, &(bp_http_response){status, type, headers, text, strlen(text), NULL});
}

void web_get_page(web_call *call)
{
    send_text(call, 200, TYPE_html, web_page_index_html);
}

/* A refusal that a browser shows as the page, which holds no secret and gets no data without one.
 */
void web_offer_page(web_call *call)
{
    send_text(call, 401, TYPE_html, web_page_index_html);
}

void web_get_asset(web_call *call)
{
    for (size_t index = 0; index < BP_COUNT_OF(assets); index++) {
        if (bp_http_path_is(call->request->head, assets[index].path)) {
            send_text(call, 200, assets[index].type, assets[index].text);
            return;
        }
    }
    web_fail(call, 404,
             "no such path; there are /, " WEB_PROVIDER_PATH
             ", /debug/pprof/profile, /debug/pprof/executions and /debug/pprof/heap");
}
