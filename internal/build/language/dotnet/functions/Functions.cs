using Microsoft.AspNetCore.Http;

// Above every published version, so that it also stands in for the one that a library asks for.
[assembly: System.Reflection.AssemblyVersion("1.0.0.0")]

namespace Kubeless.Functions;

/// <summary>One call. The strings come from the request's event-* headers.</summary>
public class Event(object data, string eventId, string eventType, string eventTime, string eventNamespace, Extensions extensions)
{
    public Event() : this("") { }

    public Event(object data) : this(data, "", "", "", "", new Extensions(new DefaultHttpContext().Request)) { }

    /// <summary>The request's body: a JsonElement if it is JSON, and otherwise a string.</summary>
    public object Data { get; } = data;
    public string EventId { get; } = eventId;
    public string EventType { get; } = eventType;
    public string EventTime { get; } = eventTime;
    public string EventNamespace { get; } = eventNamespace;
    public Extensions Extensions { get; } = extensions;
}

/// <summary>The HTTP exchange behind an event.</summary>
public class Extensions(object httpRequest)
{
    /// <summary>ASP.NET's HttpRequest, whose body can be read again.</summary>
    public object HttpRequest { get; } = httpRequest;

    /// <summary>Takes a status and headers.</summary>
    public HttpResponse HttpResponse => ((HttpRequest)HttpRequest).HttpContext.Response;
}

/// <summary>Describes the function.</summary>
public class Context(string moduleName, string functionName, string functionPort, string timeout, string runtime, string memoryLimit)
{
    public Context() : this("", "", "", "", "", "") { }

    public string ModuleName { get; } = moduleName;
    public string FunctionName { get; } = functionName;
    public string FunctionPort { get; } = functionPort;

    /// <summary>In seconds.</summary>
    public string Timeout { get; } = timeout;
    public string Runtime { get; } = runtime;
    public string MemoryLimit { get; } = memoryLimit;
}
