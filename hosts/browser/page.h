/* How functions cross between WebAssembly and the page's script. */
#ifndef HOSTS_BROWSER_PAGE_H
#define HOSTS_BROWSER_PAGE_H

#define FROM_PAGE(name) __attribute__((import_module("blockpipe"), import_name(name)))
#define FOR_PAGE __attribute__((used, visibility("default")))

#endif
