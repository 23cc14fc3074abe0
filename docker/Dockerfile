# From the root of the checkout: docker build -f docker/Dockerfile -t gpucorcon .
# CuPy's wheels bring the CUDA libraries, so the host supplies only the driver.
FROM python:3.11-slim-bookworm

ARG CUDA=13

# HOME and /cache must be writable whichever --user runs the image. A named volume on /cache keeps
# the compiled kernels from one run to the next.
ENV HOME=/tmp \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1

RUN useradd --uid 1000 --user-group --no-create-home gpucorcon \
    && install -d -o gpucorcon -g gpucorcon /opt/gpucorcon /opt/venv /data \
    && install -d -m 1777 /cache
VOLUME /cache
USER 1000:1000

WORKDIR /opt/gpucorcon
COPY --chown=1000:1000 . .

# Editable, so that the commands, the tests and the benchmarks all use this one copy.
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --editable ".[cuda${CUDA},bench]"

# CuPy's cached kernels are readable by their owner alone, so each user gets a folder.
ENTRYPOINT ["sh", "-c", "CUPY_CACHE_DIR=/cache/$(id -u) exec \"$@\"", "sh"]
CMD ["gpucorcon", "study"]
