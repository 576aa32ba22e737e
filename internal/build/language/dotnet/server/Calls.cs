using System;
using System.Diagnostics;
using System.IO;
using System.Text;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using Kubeless.Functions;
using Microsoft.AspNetCore.Connections;
using Microsoft.AspNetCore.Hosting.Server;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;

namespace Rouse;

/// <summary>Turns requests into events, and results into responses.</summary>
internal sealed class Calls(Handler handler) : IHttpApplication<HttpContext>
{
    private const string Text = "text/plain; charset=utf-8";

    // Handlers for these names cast Data to a string.
    private readonly bool parses = !Handler.Setting("FUNC_RUNTIME").StartsWith("dotnetcore2.", StringComparison.Ordinal);
    private readonly Metrics metrics = new();

    /// <summary>
    /// The gateway closes its half when a caller leaves, and takes a closed connection for the end of the call.
    /// So the handler hears of it, and Kestrel, which would close at once, does not.
    /// </summary>
    public static ConnectionDelegate KeepHalfOpen(ConnectionDelegate next) => connection =>
    {
        connection.Features.Set(new Caller(connection.ConnectionClosed));
        connection.ConnectionClosed = CancellationToken.None;
        return next(connection);
    };

    // A token for each call, so that what a handler registers on it does not last as long as the connection.
    public HttpContext CreateContext(IFeatureCollection contextFeatures)
    {
        var left = CancellationTokenSource.CreateLinkedTokenSource(contextFeatures.GetRequiredFeature<Caller>().Left);
        contextFeatures.Set(left);
        return new DefaultHttpContext(contextFeatures) { RequestAborted = left.Token };
    }

    public void DisposeContext(HttpContext context, Exception? exception) => context.Features.Get<CancellationTokenSource>()?.Dispose();

    public Task ProcessRequestAsync(HttpContext context) => (context.Request.Method, context.Request.Path.Value) switch
    {
        ("GET", "/healthz") => Task.CompletedTask,
        ("GET", "/metrics") => Send(context.Response, "text/plain; version=0.0.4", metrics.Text()),
        _ => Answer(context.Request, context.Response),
    };

    private async Task Answer(HttpRequest request, HttpResponse response)
    {
        object data;
        try
        {
            data = await Read(request);
        }
        catch (BadHttpRequestException e) when (e.StatusCode == StatusCodes.Status413PayloadTooLarge)
        {
            await Refuse(response, e.StatusCode, $"{e.Message} Send less, or raise REQ_MB_LIMIT.\n");
            return;
        }
        catch (JsonException e)
        {
            await Refuse(response, StatusCodes.Status400BadRequest, $"The body is not JSON: {e.Message}\n");
            return;
        }

        long start = Stopwatch.GetTimestamp();
        bool failed = false;
        string type = Text;
        string? text = null;
        try
        {
            IHeaderDictionary headers = request.Headers;
            object? result = await handler.Call(new Event(data, headers["event-id"].ToString(), headers["event-type"].ToString(),
                headers["event-time"].ToString(), headers["event-namespace"].ToString(), new Extensions(request)));
            if (response.StatusCode < StatusCodes.Status200OK)
            {
                throw new InvalidOperationException($"The status must be 200 or above, not {response.StatusCode}.");
            }
            (type, text) = result is null or string ? (Text, (string?)result) : ("application/json; charset=utf-8", Json.Write(result));
        }
        catch (Exception e)
        {
            failed = true;
            await Console.Error.WriteLineAsync(e.ToString());
        }
        // Before the answer, so that a caller finds its own call counted.
        metrics.Record(request.Method, Stopwatch.GetElapsedTime(start).TotalSeconds, failed);
        if (failed && response.HasStarted)
        {
            // Only a broken connection can now tell the caller that the answer is not whole.
            request.HttpContext.Abort();
        }
        else if (failed)
        {
            response.Headers.Clear();
            await Refuse(response, StatusCodes.Status500InternalServerError, "Internal Server Error");
        }
        else if (text is not null)
        {
            await Send(response, type, text);
        }
    }

    private async Task<object> Read(HttpRequest request)
    {
        var body = new MemoryStream();
        await request.Body.CopyToAsync(body);
        body.Position = 0;
        request.Body = body;
        string text = Encoding.UTF8.GetString(body.GetBuffer(), 0, (int)body.Length);
        bool json = request.ContentType?.Contains("application/json", StringComparison.OrdinalIgnoreCase) == true;
        return parses && json && text.Length > 0 ? Json.Read(text) : text;
    }

    private static Task Refuse(HttpResponse response, int status, string text)
    {
        response.StatusCode = status;
        return Send(response, Text, text);
    }

    private static async Task Send(HttpResponse response, string type, string text)
    {
        if (response.StatusCode is StatusCodes.Status204NoContent or StatusCodes.Status205ResetContent or StatusCodes.Status304NotModified)
        {
            return;
        }
        byte[] body = Encoding.UTF8.GetBytes(text);
        if (!response.HasStarted)
        {
            response.ContentType ??= type;
            response.ContentLength = body.Length;
        }
        await response.Body.WriteAsync(body);
    }

    private sealed record Caller(CancellationToken Left);

    // A class of its own, so that a function that uses no JSON never sets up the serializer.
    private static class Json
    {
        private static readonly JsonSerializerOptions Web = new(JsonSerializerDefaults.Web)
        {
            Encoder = System.Text.Encodings.Web.JavaScriptEncoder.UnsafeRelaxedJsonEscaping,
        };

        public static JsonElement Read(string text)
        {
            using var document = JsonDocument.Parse(text.TrimStart('\uFEFF'));
            return document.RootElement.Clone();
        }

        public static string Write(object value) => JsonSerializer.Serialize(value, Web);
    }
}
