/* jaas.h - One login module's entry in Java's JAAS syntax, as sasl.jaas.config holds it:
 *
 *   org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="secret";
 *
 * Errors are ERR_INVALID_CONFIG. They give a position and never quote, since any word of a
 * mistyped entry may be part of a password.
 *
 * Owns:   its strings, which it wipes.
 * Thread: any; it does not change.
 */
#pragma once

#include "common/auth/sasl.h"
#include "common/base/alloc.h"

struct jaas_option {
    char *name;
    char *value;
};

struct jaas {
    char *module;
    VEC(struct jaas_option) options;
};

/* As in Kafka, there must be exactly one entry. */
struct jaas *jaas_parse(struct slice text, struct error *err);

/* The one entry of a section, such as "Client", in the text of a JAAS file: Client { ...; }; */
struct jaas *jaas_parse_section(struct slice text, const char *section, struct error *err);

/* The last value given for `name`, or NULL. It looks at every option, whether or not it is there.
 */
const char *jaas_option(const struct jaas *jaas, const char *name);

/* Refuses any module but Kafka's own for PLAIN and SCRAM: another would check passwords in a way
 * that we cannot. Like Kafka, it takes either of the two for either mechanism. */
bool jaas_check_module(const struct jaas *jaas, enum sasl_mechanism mechanism, struct error *err);

/* Takes NULL. */
void jaas_free(struct jaas *jaas);
