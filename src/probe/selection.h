/* Applies the filters to a module, and finds the places where its selected calls can be caught. */
#pragma once

#include "probe/registry.h"

/* Sites at one address happen in this order. */
enum site_kind {
    /* The entry of a function, for the calls that `home` makes to it through a pointer. */
    SITE_IMPORT_TARGET,
    SITE_ENTRY,
    /* The entry of an IFUNC resolver. Its result is a SITE_ENTRY for `resolved`. */
    SITE_RESOLVER,
    SITE_USDT,
    /* An import's jump through its slot, in a PLT or as a tail call: like the callee's entry. */
    SITE_IMPORT_JUMP,
    /* A call through the slot, which has not yet saved its return address. */
    SITE_IMPORT_CALL,
    /* A load of the slot. The call may follow anywhere, so it is caught at a SITE_IMPORT_TARGET.
     * For a slot whose uses cannot be found, the first code that its module runs. */
    SITE_IMPORT_LOAD,
};

struct probe_site {
    enum site_kind kind;
    address_t address;
    struct probe *probe;
    const struct module *home; /* the probe's */
    struct probe *resolved;
    address_t got_slot;  /* of an import */
    address_t semaphore; /* of a USDT probe, or 0 */
    uint64_t size;    /* of the function, or of the instruction that uses a slot; 0 if not known */
    bool unconfirmed; /* the registers must confirm that the slot is used */
    bool in_table;    /* the slot is in the program's data, and not in the GOT */
    bool unsighted;   /* no instruction is known to use the slot */
    bool uncalled;    /* reached by a jump, with no return address */
};

typedef VECTOR(struct probe_site) site_list;

/* Does the list, all of one address, have this site or another name for it? */
bool sites_contain(const site_list *sites, const struct probe_site *site);
site_list sites_copy(const site_list *sites);

/* Removes those whose home is `module`. */
void sites_drop(site_list *sites, const struct module *module);

struct selector {
    const struct trace_config *config;
    struct registry *registry;
    struct address_space *space;
    site_list sites; /* what has been found */
};

/* For -x and --probe. */
void select_definitions(struct selector *selector, const struct module *module);

/* For -e, -l and the default. */
void select_imports(struct selector *selector, const struct module *module);

/* Does -l select this module's exports? Loading it then changes what other modules' imports are
 * selected. */
bool selects_library(const struct trace_config *config, const struct module *module);

/* Adds the implementations that the resolvers among the sites have already chosen, as far as
 * relocated slots tell. */
void select_resolved(struct selector *selector);

/* Gives the SITE_IMPORT_TARGET for a SITE_IMPORT_LOAD, once its slot leads to a function. */
bool select_import_target(struct address_space *space, const struct probe_site *load,
                          struct probe_site *target);

/* Gives the SITE_ENTRY for what a SITE_RESOLVER has returned. */
bool select_implementation(const struct address_space *space, const struct probe_site *resolver,
                           address_t result, struct probe_site *entry);
