# One image for Compose and for the Home Assistant app; see docs/install.md.
# The base is not Alpine, because scikit-learn and LightGBM have no musl wheels.
ARG BASE=python:3.15-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libgomp1 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8750 --no-create-home prompting \
    && install -d -o prompting -m 0700 /config /data

COPY . /source
RUN python3 -m venv /opt/prompting && /opt/prompting/bin/pip install --no-cache-dir /source

ENV PATH=/opt/prompting/bin:$PATH LANG=C.UTF-8
EXPOSE 8750
# There is no USER, because root owns the Supervisor's mounts. Compose sets `user: prompting`.
ENTRYPOINT ["prompting", "run", "--home", "/config", "--state", "/data"]
CMD ["--page-host", "0.0.0.0"]
