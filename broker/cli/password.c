#include "broker/cli/password.h"

#include "common/auth/secret.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *first_line(FILE *file, const char *name, struct error *err)
{
    char *line = NULL;
    ssize_t len = getline(&line, &(size_t){0}, file);

    if (len > 0)
        line[strcspn(line, "\r\n")] = '\0';
    if (len > 0 && line[0] != '\0')
        return line;
    if (ferror(file))
        error_set_errno(err, ERR_INVALID_REQUEST, "cannot read %s", name);
    else
        error_set(err, ERR_INVALID_REQUEST, "the first line of %s has no password", name);
    free(line);
    return NULL;
}

static char *ask(const char *prompt)
{
    char *typed = getpass(prompt);
    char *copy = slice_dup(slice_of(typed != NULL ? typed : ""));

    if (typed != NULL)
        explicit_bzero(typed, strlen(typed));
    return copy;
}

static char *ask_twice(struct error *err)
{
    char *password = ask("Password: "), *again = ask("The same again: ");
    bool same = strcmp(password, again) == 0;

    secret_free_text(again);
    if (same && password[0] != '\0')
        return password;
    error_set(err, ERR_INVALID_REQUEST, same ? "the password is empty" : "the passwords differ");
    secret_free_text(password);
    return NULL;
}

char *password_read(const char *path, struct error *err)
{
    if (path == NULL)
        return isatty(STDIN_FILENO) ? ask_twice(err) : first_line(stdin, "the standard input", err);

    FILE *file = fopen(path, "re");
    if (file == NULL) {
        error_set_errno(err, ERR_INVALID_REQUEST, "cannot open %s", path);
        return NULL;
    }
    char *password = first_line(file, path, err);
    fclose(file);
    return password;
}
