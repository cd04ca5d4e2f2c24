/* Findings: plain data, which the model takes over and every output reads. */
#pragma once

#include "base/loss.h"
#include "report/verdict/workload.h"
#include "symbols/frame.h"

/* How a site gained in a judged phase. */
typedef enum {
    GAINS = 1,
    GAINS_LATE = 2,          /* in its second half */
    GAINS_IN_OLD_BUFFERS = 4 /* by enlarging what it had made long before */
} Gaining;

/* In order of importance. */
typedef enum { VERDICT_BOUNDED, VERDICT_INCONCLUSIVE, VERDICT_GROWING } Verdict;

/* What kept bytes are. docs/method.md defines each. Those before KIND_OPEN pass. */
typedef enum {
    KIND_SLIGHT,
    KIND_LOST_ONCE,
    KIND_LOADED,
    KIND_BOUNDED,
    KIND_OPEN,
    KIND_GROWING,
    KIND_LOST_AGAIN,
    KINDS
} Kind;

/* Bytes that pass. */
typedef struct {
    Kind kind;
    const char *domain;
    const Stack *stack; /* NULL for the sum of those that are too small to name */
    const Frame *line;  /* the model sets it, and `process` */
    double bytes;
    double longer_by; /* as in a Finding */
    double estimated; /* as in a Growth */
    guint process;    /* the number of the one that has most */
} Kept;

/* So many blocks of one stack are lost again and again. */
enum { LOST_AGAIN = 8 };

/* When blocks that nothing points to were lost. */
typedef enum {
    LOST_AT_ONCE,  /* by one dropped pointer or table; or the snapshot may have missed a pointer */
    LOST_SOMETIME, /* by the exit, and no snapshot saw them before */
    LOST_IN_WORK,
} LostWhen;

/* What one snapshot shows of one site's blocks that nothing points to. Heads come first. */
typedef struct {
    uint32_t site, head; /* `head` is the site of the blocks that they hang from, or their own */
    bool is_head;        /* not even a lost block points to them */
    bool is_last;        /* of the last snapshot that tells */
    LostWhen when;
    double time; /* of the snapshot that says when */
    double bytes, blocks;
} LostBlocks;

/* Rates are in bytes, or in handles where the domain has no bytes. */
typedef struct {
    double per_second;
    double per_iteration, blocks_per_iteration; /* NAN without marks */
    double blocks_per_second;
    double per_working_second; /* while the program worked */
    double per_pass;   /* of a loop that was inferred; NAN with marks, or if there is none */
    double iterations; /* that the process counted by itself, marked or inferred; else 0 */
    double error;      /* at 95%, as a share of the rate; 0 unless sampled */
    double live, live_blocks;
    double estimated; /* of `live`: the most that samples of thinning may stand for */
    double
        kept; /* bytes that were gained once, and do not go on growing; see report/model/gains.c */
    double overhead; /* what headers and rounding add, as a share of the rate */
    double trim;     /* of fragments: the bytes that malloc_trim would give back */
    double limit;    /* of copies: the bytes that there are once all is copied */
} Growth;

/* Whether enough of `bytes` rests on the samples of thinning to call the figure an estimate. */
static inline bool is_estimate(double estimated, double bytes) {
    enum { NEGLIGIBLE_PARTS = 20 };
    return estimated * NEGLIGIBLE_PARTS > bytes;
}

static inline bool growth_is_estimate(const Growth *growth) {
    return is_estimate(growth->estimated, growth->live);
}

/* The most growth that sampling could have missed. */
typedef struct {
    double per_second, per_iteration;
} Unseen;

/* Which process an image is of. */
typedef struct {
    guint number; /* its place among the report's processes */
    int pid;
    const char *host;
} ProcessName;

/* One process's part in a finding. */
typedef struct {
    ProcessName process;
    Growth growth;
    double start, end; /* when it grew */
} Share;

/* One step from a block toward a root: a holder's stack, or the root's name. */
typedef struct {
    const Stack *stack;
    const char *type;          /* of a runtime's object or of a root variable, or NULL */
    const char *root, *module; /* `module` holds the root, if that is a variable */
    bool chain;                /* a list or tree of such holders */
    uint64_t place; /* of a variable without a name: its offset in `module`, plus one; else 0 */
    const char *members; /* the way from a root variable to the pointer, such as ".open"; or NULL */
    const char *why_unrecorded; /* if it has no stack, such as "from before the fork" */
    bool is_variable;           /* the root is one of the program's variables */
    /* How it refers to the hop before, or to the blocks, such as ".cache"; or NULL. */
    const char *via;
    uint32_t site;
    uint64_t identity; /* the same for hops that stand for the same holder */
} Hop;

/* A runtime's objects of one type among a finding's blocks. */
typedef struct {
    const char *name;
    double per_iteration; /* NAN if there is no loop to count */
    double per_second, live, bytes;
    guint depth; /* the steps from their root */
} TypeCount;

/* A stack's blocks that nothing points to, as Valgrind counts them. */
typedef struct {
    const Stack *stack;
    const char *domain;
    double bytes, blocks; /* without what hangs from them */
    double indirect_bytes;
    uint32_t site;
    bool is_in_finding; /* the model sets it */
} LostStack;

/* The blocks of a process that nothing points to. */
typedef struct {
    bool is_known; /* there is an exact snapshot to tell */
    double time;   /* of the last snapshot; 0 if none tells */
    double bytes;
    GArray *stacks; /* LostStack, of which several may have one stack; NULL without a snapshot */
} Lost;

/* Blocks of one domain that one suppression keeps out of a process's sums. */
typedef struct {
    guint suppression; /* its number */
    const char *domain;
    double unfreed, lost;
} Hidden;

/* Where resident memory grew. */
typedef struct {
    const char *name;   /* NULL past the last */
    const Stack *stack; /* that mapped it, or NULL if no recorded call did */
    double per_second, resident;
} Mapping;

enum { SPARK_POINTS = 8, MOST_MAPPINGS = 3 };

/* All that a finding's kind is decided from. */
typedef struct {
    Verdict trend;          /* of its curve */
    const char *why_unsure; /* if that is inconclusive */
    bool is_steady;         /* see Judgement */
    double gain;            /* over half of its phase */
    double level;           /* of its whole domain */
    Phase phase;
    LostWhen lost;    /* LOST_AT_ONCE unless many of its blocks are */
    bool is_new_code; /* ever new stacks keep something once, as while a JIT compiler warms up */
    /* The model adds the rest, mostly from snapshots. */
    double bounded_share; /* of it: garbage, or in a container or mapping with a bound */
    bool is_unseen_heap; /* resident memory that an allocator takes whose blocks are not recorded */
    bool is_librarys;    /* only an installed library holds it */
    const char *other_cause, *other_remedy; /* what else it may be, and what would tell; or NULL */
} Evidence;

/* Sites that grow, or may, for one cause. */
typedef struct {
    /* kinds.c sets these. */
    Verdict verdict;
    Kind kind;
    const char *doubt, *remedy; /* why it is inconclusive, and a sentence on what would settle it */
    bool is_material;           /* it grows, or the doubt is one that could change the answer */
    double longer_by; /* if it is slight: in a run so many times as long it is not; or 0 */

    Evidence evidence;
    guint suppression; /* the number of the one that hides it, or 0 */
    const char *domain;
    const char *cache_of; /* a growing pool's domain, if this may be only that pool's cache */
    bool handles, python_arenas, doubling;
    int device; /* -1 for none */
    const Stack *stack;
    const Stack *blamed; /* the same, from the caller of any wrappers on */
    const Frame *line;   /* to look at, if that stack lacks it; else NULL */
    int shared_frames;   /* see Group */
    bool rolled_up;
    int stacks;         /* how many distinct stacks it sums */
    GArray *sites;      /* their IDs, in the image of its first share */
    double allocations; /* by those sites */
    Growth growth;
    double start, end; /* when it grew */
    GArray *shares;    /* Share */
    double spark[SPARK_POINTS];
    double bytes_each;               /* what a handle keeps, as a thread does its stack; or 0 */
    Mapping mappings[MOST_MAPPINGS]; /* for unexplained resident memory */

    const char *runtime_advice;           /* a sentence on its runtime, or NULL */
    const char *page_cause, *page_remedy; /* of copies and fragments: sentences, or NULL */
    double unseen_share;                  /* of a Leak's sum: the part that is such memory */

    double passes;          /* of its loop, if they were inferred; else 0 */
    const Frame *pass_line; /* the user's line in that loop, or NULL */

    struct Leak *leak; /* that it is part of; the model sets it, and the next two in a Leak's sum */
    bool is_inferred;  /* its rate per iteration is per inferred pass */
    const Frame *making_line; /* that allocates; `line` may be the one that keeps */

    /* holders/ fills in the rest. */
    bool has_holders;
    const char *holder_advice; /* without them: how to get them, or NULL */
    const char *holder_limit;  /* why its holders say less than they might, or NULL */
    const char *type;          /* of the blocks themselves, if they are a runtime's objects */
    bool is_reused;            /* dead ones of that type are, so its line may be another object's */
    GArray *held_by;           /* Hop */
    double held_share;         /* of its bytes, kept along that path */
    double root_share;         /* and along any that ends with the same two hops */
    const char *path;          /* the typed path to the container that grows, or NULL */
    uint32_t keeping_site;     /* that adds to that container, or 0 */
    const Frame *keeping_line; /* the user's line of a script there, or NULL; the model sets it */
    GArray *types;             /* TypeCount, in the order to show them */
    guint typed_shares;        /* how many processes those are of */
    double lost_bytes;
    Loss loss;              /* of most of the lost, or of the garbage that it is */
    const Stack *loss_head; /* that made the object which the lost hang from, or NULL */
} Finding;

/* A copy of `values` on the heap, with empty arrays. */
Finding *finding_new(Finding values);
/* With arrays of its own. */
Finding *finding_copy(const Finding *finding);
void finding_free(void *finding);
/* An array that frees its Findings. */
GPtrArray *finding_list(void);

/* Gives `into` the holders that `from` has, apart from the types and the lost bytes. */
void finding_take_holders(Finding *into, const Finding *from);
/* Adds counts to those of the same types. */
void finding_add_types(Finding *into, const GArray *types);

static inline bool finding_is_garbage(const Finding *finding) {
    return finding->loss.kind >= LOSS_GARBAGE;
}

/* Of those that pass, only garbage has something to say. The rest are named among what is kept. */
static inline bool finding_is_shown(const Finding *finding) {
    return finding->kind >= KIND_OPEN || finding_is_garbage(finding);
}

/* Whether their figures are of one kind. */
static inline bool finding_adds_to(const Finding *a, const Finding *b) {
    return a->domain == b->domain && a->verdict == b->verdict && !a->growth.kept == !b->growth.kept;
}

/* Growing before inconclusive, material doubts before others, bytes before handles, then the
 * fastest first. */
int finding_order(const Finding *a, const Finding *b);

/* The line to look at: the user's, or else the first that is not plumbing. NULL without a stack. */
const Frame *finding_line(const Finding *finding);
const Frame *stack_line(const Stack *stack);
/* The user's line in a stack, unless that only started the event loop that runs the rest; or NULL.
 */
const Frame *own_line(const Stack *stack);
/* The innermost line of an installed package, or else of the standard library; or NULL. */
const Frame *library_line(const Stack *stack);

static inline double finding_bytes_per_second(const Finding *finding) {
    return finding->growth.per_second * (finding->handles ? finding->bytes_each : 1);
}

const char *verdict_name(Verdict verdict);
const char *kind_name(Kind kind);
