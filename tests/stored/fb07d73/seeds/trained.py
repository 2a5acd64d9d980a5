def predict(rows, seed):
    return [int(x >= 50 + 10 * int(seed)) for x in rows["x"]]
