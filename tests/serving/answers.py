from tests.answers import right, wasteful, wrong

DECODE_LOOP = """\
    for produced in range(1, output):
        keys = prompt + produced
        seconds += step_seconds(batch, batch * keys) / batch
"""
EVERY_GAP = "[later - earlier for own in times for earlier, later in pairwise(own)]"
ADD_THE_RUNNING = "    for request in batch.running:\n        batch.add(request, 1)\n"
CHECK_FIRST = "    if needed > len(free):\n        return False\n"
TAKE_PAGES = "    for _ in range(needed):\n        table.append(free.pop(0))\n"
RELEASE_LOOP = """\
    for page in reversed(table):
        users[page] -= 1
        if users[page] == 0:
            free.append(page)
"""
IN_ORDER = "decoding + prefilling + batch.waiting"
CHUNK = "min(batch.pending(request), batch.tokens_left)"
MAKE_ROOM = """\
        while request.is_running and not batch.fits(request, 1):
            batch.preempt(batch.running[-1])
"""
DOES_NOT_FIT = "not batch.fits(request, batch.pending(request))"

ANSWERS = {
    "price": [
        right(
            "by the mean length of the cache",
            {
                DECODE_LOOP: "    keys = batch * (prompt + output / 2)\n"
                "    seconds += (output - 1) * step_seconds(batch, keys) / batch\n"
            },
        ),
        wrong("a step too many", {"range(1, output)": "range(1, output + 1)"}, "`output - 1`"),
        wrong("a cache that stays", {"prompt + produced": "prompt"}, "grows by a token"),
        wrong("a key too few", {"prompt + produced": "prompt + produced - 1"}, "that it feeds in"),
        wrong("the whole step", {") / batch": ")"}, "one part in `batch`"),
        wrong("shared keys", {"batch * keys": "keys"}, "keys of its own"),
        wrong("no batch", {"(batch, batch * keys) / batch": "(1, keys)"}, "decodes alone"),
        wrong(
            "all in one step",
            {DECODE_LOOP: "    seconds += step_seconds(output, prompt + output)\n"},
            "a step of its own",
        ),
        wrong(
            "keys for tokens", {"(batch, batch * keys)": "(batch * keys, batch)"}, "How many steps"
        ),
    ],
    "measures": [
        right(
            "with NumPy",
            {
                "from itertools import pairwise": "import numpy as np",
                EVERY_GAP: "np.concatenate([np.diff(own) for own in reversed(times)])",
            },
        ),
        wrong("the clock's time", {"own[0] - start": "own[0]"}, "when their request arrives"),
        wrong("the whole answer", {"own[0] - start": "own[-1] - start"}, "for the last token"),
        wrong(
            "mean gaps",
            {EVERY_GAP: "[(own[-1] - own[0]) / max(1, len(own) - 1) for own in times]"},
            "n - 1 gaps",
        ),
        wrong(
            "all users together",
            {EVERY_GAP: "[b - a for a, b in pairwise(sorted(sum(times, [])))]"},
            "of the same request",
        ),
        wrong("nested", {EVERY_GAP: "[list(pairwise(own)) for own in times]"}, "one list of"),
        wrong("from zero", {"(end - min(arrived))": "end"}, "not from 0"),
        wrong("last in the list", {"max(own[-1] for own in times)": "times[-1][-1]"}, "end last"),
        wrong("from the first token", {"min(arrived)": "min(map(min, times))"}, "counts too"),
        wrong("requests", {"sum(len(own) for own in times)": "len(times)"}, "counts requests"),
        wrong(
            "the longest ends last",
            {"max(own[-1] for own in times)": "max(times, key=len)[-1]"},
            "`throughput`",
        ),
        wrong(
            "the first served came first",
            {"min(arrived)": "arrived[times.index(min(times))]"},
            "`throughput`",
        ),
    ],
    "continuous": [
        right(
            "shortest prompt first, by asking what fits",
            {
                "batch.waiting[:places]:\n": "sorted(batch.waiting, key=batch.pending):\n"
                "      if batch.fits(request, batch.pending(request)):\n"
            },
        ),
        wrong("everybody", {"[:places]": ""}, "the most allowed"),
        wrong("the prompt again", {"add(request, 1)": "add(request, len(request.tokens))"}, "only"),
        wrong(
            "finishing a request by hand",
            {ADD_THE_RUNNING: ADD_THE_RUNNING + "        request.finish_reason = 'stop'\n"},
            "Only read them",
        ),
        wrong(
            "more places", {"    places =": "    batch.max_running = 9\n    places ="}, "Do not set"
        ),
        wasteful("static", {"[:places]": "[: places * (not batch.running)]"}, "1 of the 2 places"),
        wasteful("one at a time", {"[:places]": "[: min(places, 1)]"}, "is waiting"),
        wasteful("a token at a time", {"batch.pending(request)": "1"}, "gets no token"),
        wasteful(
            "prefills alone",
            {
                ADD_THE_RUNNING: "    if len(batch.running) == batch.max_running or not "
                "batch.waiting:\n      for request in batch.running: batch.add(request, 1)\n"
            },
            "sits idle",
        ),
    ],
    "allocator": [
        right(
            "from the back, until there is room",
            {
                CHECK_FIRST: "    if (len(table) + len(free)) * page_size < tokens:\n"
                "        return False\n",
                TAKE_PAGES: "    while len(table) * page_size < tokens:\n"
                "        table += [free.pop()]\n",
            },
        ),
        wrong("rounding down", {"math.ceil": "math.floor"}, "room for only 16"),
        wrong("left free", {TAKE_PAGES: "    table += free[: max(needed, 0)]\n"}, "two places"),
        wrong("at the front", {"table.append(": "table.insert(0, "}, "keep their places"),
        wrong(
            "as many as there are",
            {
                CHECK_FIRST: "",
                "        table.app": "        if not free: return False\n        table.app",
            },
            "or none",
        ),
        wasteful("the worst case", {"tokens / page_size": "64 / page_size"}, "need only 2"),
        wasteful("never the last page", {"needed > len": "needed >= len"}, "You refuse"),
        wasteful("all over again", {" - len(table)": ""}, "need only 1"),
        wasteful(
            "a half added, then rounded",
            {"math.ceil(tokens / page_size)": "round(tokens / page_size + 0.5)"},
            "need only 1",
        ),
    ],
    "prefix": [
        right("the prefix itself", {"hash((name, page))": "str(tokens[: start + page_size])"}),
        wrong("the page alone", {"(name, page)": "page"}, "keys and values differ"),
        wrong("with its position", {"(name, page)": "(start, page)"}, "comes after"),
        wrong(
            "with the page before",
            {"(name, page)": "(start, *tokens[max(0, start - page_size) : start], page)"},
            "two pages back",
        ),
        wrong("a token short", {"+ page_size])": "+ page_size - 1])"}, "whose own tokens are"),
        wrong("only the ends", {"(name, page)": "(name, page[0], page[-1])"}, "in one token"),
        wrong(
            "the first page for all those before",
            {"(name, page)": "(*tokens[:page_size], start, page)"},
            "comes after",
        ),
        wrong("a sum", {"hash((name, page))": "name + sum(page)"}, "You give one name"),
        wrong("the last page too", {" - page_size + 1": ""}, "written to again"),
        wrong("a list", {"hash((name, page))": "tokens[: start + page_size]"}, "A tuple can"),
        wasteful("the whole prompt", {"(name, page)": "(start, *tokens)"}, "could be shared"),
        wrong(
            "with the four pages before",
            {"(name, page)": "(start, *tokens[max(0, start - 4 * page_size) : start], page)"},
            "twelve pages back",
        ),
        wrong(
            "a polynomial",
            {"name = hash((name, page))": "for token in page: name = 31 * name + token"},
            "(1, 0) and (0, 31)",
        ),
        wrong(
            "pages run together",
            {"hash((name, page))": "f'{name}' + ','.join(map(str, page))"},
            "the same digits",
        ),
    ],
    "release": [
        right(
            "count, and then free",
            {
                RELEASE_LOOP: "    own = []\n    while table:\n        page = table.pop(0)\n"
                "        users[page] -= 1\n        own = [page] * (not users[page]) + own\n"
                "    free.extend(own)\n"
            },
        ),
        wrong("no counting", {"users[page] -= 1": "users[page] = 0"}, "still reading"),
        wrong("never freed", {"== 0": "< 0"}, "has leaked"),
        wrong(
            "shared pages are left alone",
            {"users[page] -= 1": "users[page] -= users[page] == 1"},
            "lost one user",
        ),
        wasteful("start first", {"reversed(table)": "table"}, "no use without it"),
        wasteful(
            "a stack",
            {"reversed(table)": "table", "free.append(page)": "free.insert(0, page)"},
            "unused for longest",
        ),
    ],
    "chunked": [
        right(
            "the fewest pending first",
            {
                IN_ORDER: "sorted(batch.running + batch.waiting, "
                "key=lambda each: (not each.is_decoding, batch.pending(each)))"
            },
        ),
        right("in order of arrival", {IN_ORDER: "batch.running + batch.waiting"}),
        wrong("whole prompts", {CHUNK: "batch.pending(request)"}, "budget has only 8 left"),
        wrong("chunks of nothing", {"chunk > 0": "True"}, "1 or more"),
        wrong("mid-prompt forgotten", {" + prefilling": ""}, "The batch is empty"),
        wasteful("prompts first", {IN_ORDER: "prefilling + batch.waiting + decoding"}, "stalls"),
        wasteful("small chunks", {"tokens_left)": "tokens_left, 4)"}, "more of its prompt"),
        wasteful(
            "one prompt in a step",
            {IN_ORDER: "decoding + (prefilling + batch.waiting)[:1]"},
            "leaves out request",
        ),
        wrong(
            "a cached prefix counted as pending",
            {"batch.pending(request)": "len(request.tokens) - request.computed"},
            "it has only 13 to compute",
        ),
        wasteful(
            "a prompt of one token taken for a decode",
            {IN_ORDER: "sorted(batch.waiting + batch.running, key=batch.pending)"},
            "stalls",
        ),
    ],
    "preempt": [
        right(
            "make all the room first, from the shortest",
            {
                MAKE_ROOM: "",
                "    for request in batch.running:\n": "    while sum(batch.pages_needed(each, 1) "
                "for each in batch.running) > batch.free_pages:\n"
                "        batch.preempt(min(batch.running, key=lambda each: each.computed))\n"
                "    for request in batch.running:\n",
            },
        ),
        right("whichever finds no page gives up its own", {"batch.running[-1]": "request"}),
        right(
            "a page kept back for each running request",
            {
                DOES_NOT_FIT: "not batch.fits(request, 1) "
                "or batch.pages_needed(request, batch.pending(request)) "
                "+ len(batch.running) > batch.free_pages"
            },
        ),
        wasteful("filling every last page", {"break": "continue"}, "too much work away"),
        wrong("the oldest", {"running[-1]": "running[0]"}, "already in this batch"),
        wrong("no room made", {MAKE_ROOM: ""}, "of the free pages"),
        wrong("adding the pre-empted", {"if request.is_running:": "if True:"}, "Cannot add"),
        wasteful(
            "reserving for the worst case",
            {
                DOES_NOT_FIT: "sum(-(-each.longest // 4) for each in [*batch.running, request]) "
                "> batch.total_pages or not batch.fits(request, 1)"
            },
            "requests get a token in a step",
        ),
        wasteful(
            "all that have not had their turn",
            {
                "batch.preempt(batch.running[-1])": "[batch.preempt(each) "
                "for each in batch.running[1:] if each not in batch.tokens]"
            },
            "too much work away",
        ),
        wrong(
            "places forgotten",
            {
                DOES_NOT_FIT: "batch.pages_needed(request, batch.pending(request)) > batch.free_pages"
            },
            "the most allowed",
        ),
        wrong(
            "a page kept back from an idle server",
            {DOES_NOT_FIT: "not batch.fits(request, batch.pending(request) + batch.page_size)"},
            "The batch is empty",
        ),
    ],
}
