/* The page's files, from the binary. Their paths mirror the source tree, so that the imports
 * between them hold in both. */
#include "server/export/flame_tree.h"
#include "server/web/routes.h"

#define PAGE_HEADERS                                                                               \
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "                    \
    "frame-ancestors 'none'\r\nReferrer-Policy: no-referrer\r\n"

#define SCRIPT "text/javascript; charset=utf-8"
#define STYLE "text/css; charset=utf-8"

extern const char web_page_index_html[], web_page_icon_svg[], web_page_frame_css[],
    web_page_panels_css[], web_page_api_js[], web_page_dom_js[], web_page_functions_js[],
    web_page_header_js[], web_page_main_js[], web_page_recording_js[], web_page_sidebar_js[],
    web_page_source_js[], web_page_timeline_js[], web_page_units_js[];

static const struct {
    const char *path, *type, *text;
} assets[] = {
    {"/assets/export/flamegraph.css", STYLE, flamegraph_css},
    {"/assets/export/flamegraph.js", SCRIPT, flamegraph_js},
    {"/assets/web/page/api.js", SCRIPT, web_page_api_js},
    {"/assets/web/page/dom.js", SCRIPT, web_page_dom_js},
    {"/assets/web/page/frame.css", STYLE, web_page_frame_css},
    {"/assets/web/page/functions.js", SCRIPT, web_page_functions_js},
    {"/assets/web/page/header.js", SCRIPT, web_page_header_js},
    {"/assets/web/page/icon.svg", "image/svg+xml", web_page_icon_svg},
    {"/assets/web/page/main.js", SCRIPT, web_page_main_js},
    {"/assets/web/page/panels.css", STYLE, web_page_panels_css},
    {"/assets/web/page/recording.js", SCRIPT, web_page_recording_js},
    {"/assets/web/page/sidebar.js", SCRIPT, web_page_sidebar_js},
    {"/assets/web/page/source.js", SCRIPT, web_page_source_js},
    {"/assets/web/page/timeline.js", SCRIPT, web_page_timeline_js},
    {"/assets/web/page/units.js", SCRIPT, web_page_units_js},
};

static void send_text(web_call *call, const char *type, const char *text)
{
    web_respond(call, &(bp_http_response){200, type, PAGE_HEADERS, text, strlen(text), NULL});
}

void web_get_page(web_call *call)
{
    send_text(call, "text/html; charset=utf-8", web_page_index_html);
}

void web_get_asset(web_call *call)
{
    for (size_t index = 0; index < BP_COUNT_OF(assets); index++) {
        if (bp_http_path_is(call->request->head, assets[index].path)) {
            send_text(call, assets[index].type, assets[index].text);
            return;
        }
    }
    web_fail(call, 404,
             "no such path; there are /, " WEB_PROVIDER_PATH
             ", /debug/pprof/profile and /debug/pprof/executions");
}
