/* Finds "kernel ... void name(parameters)" in source text. Macros are not expanded. */
#include "engine/opencl/mailbox/chunk.h"
#include "tools/simgpu/program.h"

#include <ctype.h>
#include <string.h>

struct token {
    const char *text;
    size_t length; /* 0 at the end of the source. */
};

static const char *skip_blanks(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text)) {
            text++;
        } else if (strncmp(text, "//", 2) == 0) {
            text += strcspn(text, "\n");
        } else if (strncmp(text, "/*", 2) == 0) {
            const char *end = strstr(text + 2, "*/");
            text = end ? end + 2 : text + strlen(text);
        } else {
            return text;
        }
    }
}

/* A token is a word, or one other character. */
static bool advance(struct token *token)
{
    const char *text = skip_blanks(token->text + token->length);
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    *token = (struct token){text, length ? length : *text != '\0'};
    return token->length > 0;
}

static bool is(const struct token *token, const char *word)
{
    return token->length == strlen(word) && memcmp(token->text, word, token->length) == 0;
}

/* Reads up to the comma or bracket that ends the parameter. False if there is none: "(void)". */
static bool read_parameter(struct token *token, enum sim_parameter *kind)
{
    bool local = false, present = false;
    *kind = SIM_VALUE;
    for (int depth = 0; advance(token) && (depth > 0 || !strchr(",)", *token->text));) {
        depth += is(token, "(") - is(token, ")");
        present |= !is(token, "void");
        local |= is(token, "local") || is(token, "__local");
        if (is(token, "*") || is(token, "image2d_t"))
            *kind = local ? SIM_LOCAL : SIM_POINTER;
        else if (*kind == SIM_VALUE && (is(token, "uint") || is(token, "float")))
            *kind = is(token, "uint") ? SIM_WORD : SIM_FLOAT;
    }
    return present;
}

static struct sim_signature *add_signature(cl_program program, struct token name)
{
    struct sim_signature *signature = sim_allocate(sizeof *signature + name.length + 1);
    memcpy(signature->name, name.text, name.length);
    STAILQ_INSERT_TAIL(&program->signatures, signature, link);
    return signature;
}

static bool begins_kernel(const struct token *token)
{
    return is(token, "kernel") || is(token, "__kernel");
}

/* From the opening bracket: a mailbox's kernel takes the wire first, and its body shows its form.
 */
static cl_uint read_largest_request(struct token token)
{
    while (!is(&token, "hywait_wire"))
        if (!advance(&token) || strchr(",)", *token.text))
            return 0;
    while (advance(&token) && !begins_kernel(&token))
        if (is(&token, "hywait_small_enter"))
            return HYWAIT__CHUNK_BYTES;
    return HYWAIT__MAX_CHUNKS * HYWAIT__CHUNK_BYTES;
}

static void read_kernel(struct token *token, cl_program program)
{
    while (advance(token) && !is(token, "void"))
        if (is(token, ";") || is(token, "{"))
            return;
    advance(token);
    struct token name = *token;
    if (!advance(token) || !is(token, "("))
        return;
    struct sim_signature *signature = add_signature(program, name);
    signature->largest_request = read_largest_request(*token);
    do
        signature->count += read_parameter(token, &signature->parameters[signature->count]);
    while (is(token, ",") && signature->count < SIM_MAX_ARGUMENTS);
}

void sim_read_signatures(cl_program program)
{
    for (struct token token = {program->source, 0}; advance(&token);)
        if (begins_kernel(&token))
            read_kernel(&token, program);
}

static bool macros_could_make(const char *source, const char *name)
{
    if (strstr(source, "##"))
        return true;
    for (struct token token = {source, 0}; advance(&token);)
        if (is(&token, name))
            return strstr(source, "#define") || strstr(source, "#include");
    return false;
}

const struct sim_signature *sim_find_signature(cl_program program, const char *name)
{
    struct sim_signature *signature = STAILQ_FIRST(&program->signatures);
    while (signature && strcmp(signature->name, name) != 0)
        signature = STAILQ_NEXT(signature, link);
    if (signature || !macros_could_make(program->source, name))
        return signature;
    signature = add_signature(program, (struct token){name, strlen(name)});
    signature->guessed = true;
    for (; signature->count < SIM_MAX_ARGUMENTS; signature->count++)
        signature->parameters[signature->count] = SIM_UNKNOWN;
    return signature;
}
