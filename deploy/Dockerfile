# One image for every process. It is not built in CI. From the repository's root:
#   docker build -f deploy/Dockerfile -t propflow .
FROM python:3.14-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PROPFLOW_DATA=/data PROPFLOW_CACHE=/cache
RUN useradd --create-home propflow && install -d -o propflow /data /cache

WORKDIR /src
COPY requirements.txt .
RUN pip install -r requirements.txt
COPY . .
RUN pip install --no-deps .

USER propflow
WORKDIR /home/propflow
# Fetch the embedding model and train the local engine now, so that no container has to as it starts.
RUN PROPFLOW_DATA=/tmp/build propflow shell -c "from dispatch.pipeline.engine_loading import warm_up; warm_up()" && rm -r /tmp/build

EXPOSE 8000
ENTRYPOINT ["propflow"]
CMD ["web", "--host", "0.0.0.0"]
