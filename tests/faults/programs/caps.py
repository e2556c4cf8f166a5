import resource


def cap_memory_and_cpu():
    resource.setrlimit(resource.RLIMIT_DATA, (900 * 2**20, 900 * 2**20))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
