# Logistic regression by gradient descent, in a language that has never heard of PyTorch.
BEGIN {
    for (step = 1; step <= 10; step++) {
        loss = slope = hits = 0
        for (i = 1; i <= 50; i++) {
            x = sin(i)
            y = x + cos(7 * i) / 2 > 0
            p = 1 / (1 + exp(-weight * x))
            loss -= log(y ? p : 1 - p) / 50
            slope += (p - y) * x / 50
            hits += (p > 0.5) == y
        }
        weight -= rate * slope
        printf "round %d: cost=%.6f\n", step, loss
    }
    printf "HR@10 is %.4f\n", hits / 50
}
