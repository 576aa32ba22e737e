using System.Text.Json;
using Kubeless.Functions;

public class module
{
    private int counted;

    public async Task<object> handler(Event call, Context context)
    {
        var request = (HttpRequest)call.Extensions.HttpRequest;
        switch (call.Data)
        {
            case JsonElement json:
                return "json:" + json.GetProperty("name");
            case "event":
                return string.Join("|", call.EventId, call.EventType, call.EventTime, call.EventNamespace);
            case "context":
                return string.Join("|", context.FunctionName, context.Timeout, context.Runtime, context.MemoryLimit);
            case "env":
                return Environment.GetEnvironmentVariable("GREETING");
            case "request":
                return $"{request.Method}|{request.Path}|{request.Query["q"]}|{request.Headers["X-Note"]}";
            case "status":
                call.Extensions.HttpResponse.StatusCode = 201;
                call.Extensions.HttpResponse.Headers["X-Made"] = "yes";
                return "made";
            case "throw":
                throw new Exception("thrown on purpose");
            case "wait":
                Console.WriteLine("waiting");
                while (!File.Exists(Environment.GetEnvironmentVariable("GATE")))
                {
                    await Task.Delay(10);
                }
                return "released";
            case string text when text.StartsWith("header:"):
                call.Extensions.HttpResponse.Headers["X-Made"] = text[7..];
                return "set";

            // The rest is .NET's own.
            case "object":
                return new { FirstName = "Zoë", Count = ++counted };
            case "abandoned":
                Console.WriteLine("until the caller leaves");
                await Task.Delay(-1, request.HttpContext.RequestAborted).ContinueWith(_ => { });
                return "noticed";
            case "interim":
                call.Extensions.HttpResponse.StatusCode = 102;
                return "no final answer";
            case "null":
                return null;
            case "field=form":
                return request.Form["field"].ToString();
            default:
                return "text:" + call.Data;
        }
    }
}
