def reply(rows, times=None, suffix=None):
    """`times` and `suffix` come as lists with one value a row, and only to the arms that list them."""
    unset = [None] * len(rows)
    return [
        " ".join([prompt] * (count or 1)) + (end or "")
        for prompt, count, end in zip(rows["prompt"], times or unset, suffix or unset, strict=True)
    ]
