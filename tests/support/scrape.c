#include "tests/support/scrape.h"

#include "tests/support/http.h"
#include "tests/support/scenario.h"

int64_t metric_of(int broker, const char *series)
{
    struct http_answer answer = http_get(broker, "/metrics");
    const char *start = textf("\nrookery_%s ", series);

    CHECK_EQ(answer.status, 200);
    const char *line = strstr(answer.body, start);
    return line != NULL ? strtoll(line + strlen(start), NULL, 10) : -1;
}
