tests:
  logistic:
    run: awk {args} -f train.awk
    experiments: experiments.txt
    metrics:
      from: log
      pattern:
        - 'round (?P<step>\d+): cost=(?P<loss>\S+)'
        - '(?P<name>HR@\d+) is (?P<value>\S+)'
