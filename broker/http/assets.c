#include "broker/http/assets.h"

#define JAVASCRIPT "text/javascript; charset=utf-8"

/* A symbol, the file in broker/http/page, the path under which it is served, and its type. */
#define ASSETS(ROW)                                                \
    ROW(index, "index.html", "/", "text/html; charset=utf-8")      \
    ROW(icon, "icon.svg", "/icon.svg", "image/svg+xml")            \
    ROW(style, "page.css", "/page.css", "text/css; charset=utf-8") \
    ROW(page, "page.js", "/page.js", JAVASCRIPT)                   \
    ROW(dom, "dom.js", "/dom.js", JAVASCRIPT)                      \
    ROW(format, "format.js", "/format.js", JAVASCRIPT)             \
    ROW(parts, "parts.js", "/parts.js", JAVASCRIPT)                \
    ROW(alerts, "alerts.js", "/alerts.js", JAVASCRIPT)             \
    ROW(brokers, "brokers.js", "/brokers.js", JAVASCRIPT)          \
    ROW(partitions, "partitions.js", "/partitions.js", JAVASCRIPT) \
    ROW(groups, "groups.js", "/groups.js", JAVASCRIPT)             \
    ROW(throughput, "throughput.js", "/throughput.js", JAVASCRIPT)

/* The assembler reads the files. CMakeLists.txt says where they are, and that this depends on them.
 */
#define EMBED(symbol, file, path, type)                                          \
    __asm__(".pushsection .rodata\n"                                             \
            "asset_" #symbol ":\n"                                               \
            ".incbin \"" PAGE_FOLDER "/" file "\"\n"                             \
            "asset_" #symbol "_end:\n"                                           \
            ".popsection");                                                      \
    __attribute__((visibility("hidden"))) extern const uint8_t asset_##symbol[], \
        asset_##symbol##_end[];
ASSETS(EMBED)

#define DESCRIBE(symbol, file, path, type) {path, type, asset_##symbol, asset_##symbol##_end},
static const struct asset assets[] = {ASSETS(DESCRIBE)};

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(assets); i++)
        if (strcmp(assets[i].path, path) == 0)
            return &assets[i];
    return NULL;
}
